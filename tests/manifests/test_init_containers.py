"""The init containers of shipped code and of `objective.source`, alone and together."""

import subprocess

import pytest

from trialyard.api.objective import Objective
from trialyard.api.status import Member
from trialyard.api.trialgroup import TrialTemplate
from trialyard.manifests.bucket_pods import bucket_pod
from trialyard.manifests.definition import Definition
from trialyard.manifests.expansion import expand
from trialyard.manifests.launch import Launch
from trialyard.manifests.pods import trial_pod


def template_of(spec=None, **fields):
    bundles = [{"name": "train", "cpu": 1}, {"name": "serve", "cpu": 1, "service": True}]
    return TrialTemplate.model_validate(
        {"image": "i", "bundles": bundles, "podTemplate": {"spec": spec or {}}, **fields}
    )


def init_containers(template, file="m.csv", bundle=0):
    objective = Objective(metric="m", mode="max", source={"file": file})
    definition = Definition("TuningJob", "team", "job", "uid", "uid", template, objective=objective)
    member = Member(name="pod", bundle=bundle, node="")
    pod = trial_pod(Launch(definition, "job-0", "trial", 1, {}, 0, [member]), member)
    return {each["name"]: each for each in pod["spec"].get("initContainers", ())}


def run(container, folders, cwd):
    words = [expand(word, {}) for word in container["command"]]
    for mounted, folder in folders.items():
        words = [word.replace(mounted, str(folder)) for word in words]
    subprocess.run(words, cwd=cwd, check=True)


def test_an_amendment_is_no_container_where_ours_is_not_added():
    given = [{"name": "trialyard-source", "image": "mirror"}, {"name": "trialyard-unpack", "image": "tar"}]
    template = template_of({"initContainers": given}, storage={"url": "s3://bucket"})

    assert {name: each["image"] for name, each in init_containers(template).items()} == {
        "trialyard-source": "mirror"
    }
    assert init_containers(template, bundle=1) == {}
    assert bucket_pod(template, {"labels": {}}, [], sized=True)["spec"]["initContainers"] == []


@pytest.mark.parametrize("limits", [{}, {"cpu": 2}])
def test_the_sidecar_has_a_cpu_limit_where_the_program_has(limits):
    template = template_of({"containers": [{"name": "trial", "resources": {"limits": limits}}]})
    assert ("cpu" in init_containers(template)["trialyard-source"]["resources"]["limits"]) == bool(limits)


@pytest.mark.parametrize(("working_dir", "kept"), [("app", ["train.py"]), ("", [])])
def test_a_file_in_the_working_directory_hides_no_program(tmp_path, working_dir, kept):
    app, volume = tmp_path / "app", tmp_path / "volume"
    app.mkdir(), volume.mkdir()
    (app / "train.py").touch(), (app / "my m.csv").touch()
    prepare = init_containers(template_of(), f"{app}/my m.csv")["trialyard-prepare"]

    run(prepare, {prepare["volumeMounts"][0]["mountPath"]: volume}, tmp_path / working_dir)

    assert [each.name for each in volume.iterdir()] == kept


def test_a_file_of_an_earlier_run_is_not_read_from_shipped_code(tmp_path):
    (tmp_path / "m.csv").touch()
    found = init_containers(
        template_of(code={"hash": "0" * 64, "digest": "0" * 64, "secrets": ["s"]}), "/shipped/code/m.csv"
    )

    run(found["trialyard-prepare"], {"/shipped/code": tmp_path}, tmp_path)

    assert list(found) == ["trialyard-unpack", "trialyard-prepare", "trialyard-source"]
    assert not list(tmp_path.iterdir())
