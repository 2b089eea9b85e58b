import json
import os
import sys
from pathlib import Path

import pytest

from tests.harness import wait_for
from tests.sandbox.pods import ESCAPING, alive, pod, printed, reaches, shell, state
from trialyard.sandbox import objects


@pytest.fixture
def cluster(cluster):
    cluster.add_nodes(1)
    return cluster


def python(program, **fields):
    return {"name": "main", "image": "none", "command": ["python", "-c", program], **fields}


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def test_each_way_to_end_is_reported_as_a_kubelet_would(cluster):
    hog = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    limited = {"limits": {"memory": "64Mi"}}
    grow = "import signal; held = b'x' * 2**27; signal.pause()"
    cases = {
        "fine": (shell("true", resources=limited), "Succeeded", 0, "Completed"),
        "error": (shell("exit 3"), "Failed", 3, "Error"),
        "killed": (shell("kill -9 $$$$"), "Failed", 137, "Error"),
        "missing": ({**shell(""), "command": ["no-such-program"]}, "Failed", 128, "StartError"),
        "hog": (python(hog, args=[grow], resources=limited), "Failed", 137, "OOMKilled"),
    }
    for name, (container, *_) in cases.items():
        cluster.apply(pod(name, container))
    for name, (_, phase, code, reason) in cases.items():
        status = reaches(cluster, name, phase)
        ended = state(status, "terminated")
        assert (ended["exitCode"], ended["reason"]) == (code, reason)
        assert ended["finishedAt"] >= status["startTime"]
        conditions = {each["type"]: each["status"] for each in status["conditions"]}
        assert (conditions["Ready"], conditions["PodScheduled"]) == ("False", "True")
    assert (
        "executable file not found in $PATH"
        in state(reaches(cluster, "missing", "Failed"), "terminated")["message"]
    )


def test_a_deleted_pod_shows_its_exit_code_before_it_goes(cluster):
    cluster.apply(pod("polite", shell("trap 'exit 7' TERM; echo up; sleep 1000 & wait")))
    cluster.apply(pod("deaf", shell("trap '' TERM; echo up; sleep 1000")))
    printed(cluster, "polite")
    printed(cluster, "deaf")
    ends = {}
    with cluster.api.open("GET", cluster.api.path("Pod", cluster.namespace), watch="true") as events:
        cluster.evict("polite")
        cluster.delete("Pod", "deaf", grace=1000)
        cluster.delete("Pod", "deaf", grace=1)
        while len(ends) < 2:
            event = json.loads(events.readline())
            if event["type"] == "DELETED":
                ends[event["object"]["metadata"]["name"]] = event["object"]["status"]
    assert {name: state(end, "terminated")["exitCode"] for name, end in ends.items()} == {
        "polite": 7,
        "deaf": 137,
    }
    assert ends["polite"]["phase"] == "Failed"
    assert "DisruptionTarget" in [condition["type"] for condition in ends["polite"]["conditions"]]


@pytest.mark.parametrize("cause", ["exit", "force", "node"])
def test_no_process_outlives_its_container(cluster, cause):
    cluster.apply(pod("doomed", shell(ESCAPING)))
    escaped, main = map(int, printed(cluster, "doomed", 2))
    cluster.apply(pod("bystander", shell("true")))
    reaches(cluster, "bystander", "Succeeded")
    assert alive(escaped)
    if cause == "exit":
        os.kill(main, 9)
    else:
        cluster.delete(*(("Pod", "doomed") if cause == "force" else ("Node", "node-1")), grace=0)
    wait_for(lambda: not alive(escaped) and not alive(main))


def test_pid_1_gets_sigterm_only_if_it_has_a_handler(cluster):
    cluster.add_nodes(1)
    scripts = {
        "deaf": "echo up; exec sleep 1000",
        "heeding": "trap 'exit 7' TERM; echo up; sleep 1000 & wait",
    }
    for name, script in scripts.items():
        cluster.apply(pod(name, shell(script), shareProcessNamespace=False, terminationGracePeriodSeconds=2))
        printed(cluster, name)
        cluster.patch("Pod", name, {"metadata": {"finalizers": ["example.com/keep"]}})
        cluster.delete("Pod", name)
    codes = [state(reaches(cluster, name, "Failed"), "terminated")["exitCode"] for name in scripts]
    for name in scripts:
        cluster.patch("Pod", name, {"metadata": {"finalizers": None}})
    assert codes == [137, 7]


def test_a_pod_does_not_run_again_on_a_new_node_of_the_same_name(cluster):
    cluster.apply(pod("lost", shell("exec sleep 1000")))
    reaches(cluster, "lost", "Running")
    cluster.delete("Node", "node-1")
    cluster.apply(objects.node("node-1", {"cpu": 1}, {}, simulated=False))
    assert state(reaches(cluster, "lost", "Failed"), "terminated")["reason"] == "ContainerStatusUnknown"


def test_init_containers_run_in_order_and_sidecars_stop_last(cluster):
    mounts = {"volumeMounts": [{"name": "work", "mountPath": "/work-dir"}]}
    sidecar = "trap 'cat /work-dir/order; exit 0' TERM; touch /work-dir/up; sleep 1000 & wait"
    init = [
        shell("echo first > /work-dir/order", "first", **mounts),
        shell(sidecar, "sidecar", restartPolicy="Always", **mounts),
    ]
    main = shell("until [ -e /work-dir/up ]; do sleep 0.05; done; echo main >> /work-dir/order", **mounts)
    cluster.apply(pod("staged", main, initContainers=init, volumes=[{"name": "work", "emptyDir": {}}]))
    cluster.apply(pod("blocked", shell("true"), initContainers=[shell("exit 4", "check")]))

    reaches(cluster, "staged", "Succeeded")
    assert cluster.log("staged", container="sidecar") == "first\nmain\n"
    blocked = reaches(cluster, "blocked", "Failed")
    assert blocked["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 4
    assert state(blocked, "waiting") == {"reason": "PodInitializing"}


def test_restart_policy_and_deadline(cluster):
    flag = cluster.dir / "flag"
    cluster.apply(
        pod(
            "again",
            shell(f"[ -e {flag} ] || {{ touch {flag}; echo no; exit 1; }}"),
            restartPolicy="OnFailure",
        )
    )
    cluster.apply(pod("late", shell("exec sleep 1000"), activeDeadlineSeconds=1))
    assert reaches(cluster, "again", "Succeeded")["containerStatuses"][0]["restartCount"] == 1
    assert cluster.log("again", previous="true") == "no\n"
    assert reaches(cluster, "late", "Failed")["reason"] == "DeadlineExceeded"


def test_variables_come_from_every_source_and_wait_for_a_missing_one(cluster):
    env = [
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "late", "key": "key"}}},
        {"name": "MAYBE", "valueFrom": {"configMapKeyRef": {"name": "absent", "key": "k", "optional": True}}},
        {"name": "MIXED", "value": "$(NAME) $$(NAME) $(HOME) $(X_COLOUR)"},
        {"name": "PEER", "value": f"worker-0.group.{cluster.namespace}.svc:29500"},
        {"name": "MKL_NUM_THREADS", "value": "7"},
    ]
    container = python(
        "import json, os, sys; print(json.dumps([dict(os.environ), sys.argv[1], sys.prefix, os.getcwd()]))",
        args=["$(MIXED)"],
        env=env,
        envFrom=[{"prefix": "X_", "configMapRef": {"name": "settings"}}],
        resources={"requests": {"cpu": "1500m"}},
    )
    cluster.apply(core("ConfigMap", "settings", data={"COLOUR": "red"}))
    cluster.apply(pod("vars", container))
    waiting = wait_for(lambda: state(cluster.get("Pod", "vars")["status"], "waiting"))
    assert waiting == {"reason": "CreateContainerConfigError", "message": 'secret "late" not found'}
    assert cluster.kubectl("logs", "vars", check=False).stderr.startswith("Error from server (BadRequest)")

    cluster.apply(core("Secret", "late", stringData={"key": "$(NAME)"}))
    reaches(cluster, "vars", "Succeeded")
    seen, argument, prefix, cwd = json.loads(cluster.log("vars"))
    assert seen["MIXED"] == argument == "vars $(NAME) $(HOME) red"
    assert (seen["KEY"], seen["CPUS"], seen["PEER"]) == ("$(NAME)", "1500", "127.0.0.1:29500")
    assert (seen["OMP_NUM_THREADS"], seen["MKL_NUM_THREADS"]) == (os.environ.get("OMP_NUM_THREADS", "2"), "7")
    assert "MAYBE" not in seen
    assert (prefix, Path(cwd)) == (sys.prefix, Path(__file__).parents[2])


def test_volumes_are_folders_and_the_token_is_bound_to_the_pod(cluster):
    shared = cluster.add_claim()
    token = {"serviceAccountToken": {"audience": "tests", "path": "token"}}
    note = {"path": "deep/note", "fieldRef": {"fieldPath": "metadata.annotations['note']"}}
    volumes = {
        "/mnt/data": {"persistentVolumeClaim": {"claimName": "shared"}},
        "/run/id": {"projected": {"sources": [token, {"downwardAPI": {"items": [note]}}]}},
        "/etc/app": {"configMap": {"name": "app"}},
        "/host": {"hostPath": {"path": str(cluster.dir)}},
        "/dev/shm": {"emptyDir": {"medium": "Memory"}},
    }
    mounts = [{"name": f"v{index}", "mountPath": path} for index, path in enumerate(volumes)]
    mounts.append({"name": "v0", "mountPath": "/made", "subPath": "a/b"})
    script = "cp /run/id/token /mnt/data; cat /run/id/deep/note /etc/app/conf > /made/out"
    script += "; touch /host/seen; echo /dev/shm"
    manifest = pod(
        "mounts",
        shell(script, volumeMounts=mounts),
        volumes=[{"name": f"v{index}", **source} for index, source in enumerate(volumes.values())],
    )
    manifest["metadata"]["annotations"] = {"note": "hello "}
    uid = cluster.apply(manifest)["metadata"]["uid"]
    events = wait_for(lambda: [each for each in cluster.list("Event") if each["reason"] == "FailedMount"])
    assert events[0]["message"] == 'MountVolume.SetUp failed for volume "v2" : configmap "app" not found'
    cluster.apply(core("ConfigMap", "app", data={"conf": "world"}))

    reaches(cluster, "mounts", "Succeeded")
    assert (shared / "a/b/out").read_text() == "hello world"
    assert (cluster.dir / "seen").exists()
    assert cluster.log("mounts") == "/dev/shm\n"
    review = {"spec": {"token": (shared / "token").read_text(), "audiences": ["tests"]}}
    user = cluster.api.request("POST", cluster.api.path("TokenReview", None), review)["status"]["user"]
    assert user["extra"]["authentication.kubernetes.io/pod-uid"] == [uid]

    cluster.delete("Pod", "mounts")
    cluster.delete("PersistentVolumeClaim", "shared")
    wait_for(lambda: not shared.exists() and not cluster.list("PersistentVolume"))


def test_no_sub_path_is_made_on_a_read_only_volume(cluster):
    shared = cluster.add_claim(access="ReadOnlyMany")
    container = shell("true", volumeMounts=[{"name": "v", "mountPath": "/made", "subPath": "new"}])
    cluster.apply(
        pod("stuck", container, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "shared"}}])
    )
    waiting = wait_for(lambda: state(cluster.get("Pod", "stuck")["status"], "waiting"))
    assert waiting["reason"] == "CreateContainerConfigError"
    assert waiting["message"].startswith("failed to create subPath directory")
    (shared / "new").mkdir()
    reaches(cluster, "stuck", "Succeeded")


def test_an_evicted_pod_has_its_own_grace_period(cluster):
    script = (
        f"trap 'until [ -e {cluster.dir}/go ]; do sleep 0.05; done; exit 0' TERM; echo up; sleep 1000 & wait"
    )
    for name, seconds in (("long", 120), ("short", 2)):
        manifest = pod(name, shell(script), terminationGracePeriodSeconds=seconds)
        manifest["metadata"]["finalizers"] = ["example.com/keep"]
        cluster.apply(manifest)
        printed(cluster, name)
        cluster.evict(name)
    assert state(reaches(cluster, "short", "Failed"), "terminated")["exitCode"] == 137
    assert cluster.get("Pod", "long")["metadata"]["deletionGracePeriodSeconds"] == 120
    (cluster.dir / "go").touch()
    reaches(cluster, "long", "Succeeded")


def test_a_bound_pod_that_does_not_fit_is_refused_until_room_is_freed(cluster):
    def bound(name):
        return pod(name, shell("exec sleep 1000", resources={"requests": {"cpu": "3"}}), nodeName="node-1")

    cluster.apply(bound("first"))
    cluster.apply(bound("second"))
    refused = reaches(cluster, "second", "Failed")
    assert refused["reason"] == "OutOfcpu"
    assert refused["message"].endswith("cpu, requested: 3000, used: 3000, capacity: 4000")
    cluster.delete("Pod", "first", grace=0)
    cluster.apply(bound("third"))
    reaches(cluster, "third", "Running")


def test_a_simulated_node_joins_as_created_and_starts_no_process(cluster):
    taint = {"key": "team", "value": "a", "effect": "NoSchedule"}
    labels = {"kubernetes.io/hostname": "other-name"}
    [name] = cluster.add_nodes(
        1, cpu=2, simulated=True, labels=labels, taints=[taint], resources={"example.com/x": 1}
    )
    node = cluster.get("Node", name)
    assert node["spec"]["taints"] == [taint]
    assert node["metadata"]["labels"].items() >= labels.items()
    assert node["status"]["allocatable"] == {
        "cpu": "2",
        "memory": "64Gi",
        "example.com/x": "1",
        "pods": "110",
    }

    container = shell(f"touch {cluster.dir}/ran", resources={"limits": {"example.com/x": 1}})
    cluster.apply(pod("pretend", container, initContainers=[shell("false", "init")], tolerations=[taint]))
    assert reaches(cluster, "pretend", "Running")["containerStatuses"][0]["ready"]
    with cluster.open_log("pretend", follow="true") as log:
        cluster.delete("Pod", "pretend")
        assert log.read() == b""
    wait_for(lambda: not cluster.get("Pod", "pretend"))
    assert not (cluster.dir / "ran").exists()


def test_pods_outlast_restarts_of_etcd_and_the_api_server(cluster):
    cluster.apply(pod("steady", shell("echo $$$$; exec sleep 1000")))
    cluster.apply(pod("brief", shell("echo $$$$; exec sleep 1000")))
    [steady], [brief] = printed(cluster, "steady"), printed(cluster, "brief")
    with cluster.sandbox.outage("kube-apiserver", "etcd"):
        assert not any(map(cluster.sandbox.pid, ("kube-scheduler", "kube-controller-manager")))
        os.kill(int(brief), 15)
    assert state(reaches(cluster, "brief", "Failed"), "terminated")["exitCode"] == 143
    assert alive(steady)
    cluster.apply(pod("after", shell("true")))
    reaches(cluster, "after", "Succeeded")
