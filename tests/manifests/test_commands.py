"""Parameters' values in shell scripts, through the kubelet's expansion and real shells."""

import shutil
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from trialyard.api.placeholders import substitute
from trialyard.api.status import Member
from trialyard.api.trialgroup import TrialGroupSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.commands import UnsafeValue, check_commands
from trialyard.manifests.definition import Definition
from trialyard.manifests.expansion import expand
from trialyard.manifests.launch import Launch
from trialyard.manifests.pods import trial_pod

X = "${params.x}"
SHELLS = [shell.split() for shell in ("sh", "bash", "zsh", "busybox ash") if shutil.which(shell.split()[0])]
PIECES = [*"'\"`$\\ \t\n;&|<>(){}[]*?~#!=aé", "$(echo ran)", "$(V)", "$$", "${V}", "EOF", X]
VALUES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
# Each prints the value in brackets, once.
SCRIPTS = [
    "printf '[%s]' @",
    'printf %s "[@]"',
    "printf %s '[@]'",
    "printf %s \"$(printf '[%s]' @)\"",
    'v=$( (printf %s "[@]") ); printf %s "$v"',
    "# it's a comment\n: \\' \"'\" '\"' a#b ${V:-\"b\"} $((1 + (2))) `:` $(V) 2>&1; printf '[%s]' @",
    "eval \"$(echo :)\"; : eval; case a in a) printf '[%s]' \\\n @;; esac",
    ": <<-EOF\n\tit's\n\tEOF\nv=@; printf '[%s]' \"$v\"",
]
HEREDOCS = ["cat <<EOF\n[@]$V\nEOF", "cat <<'EOF' # it's\n[@]v\nEOF"]
AWKWARD = 'it\'s $(echo ran) "a" \\'


def spec_of(value, **fields):
    env = [{"name": "V", "value": "v"}, *fields.pop("env", [])]
    given = {"image": "i", "bundles": [{"cpu": 1}], "params": {"x": value}, "env": env, **fields}
    return TrialGroupSpec.model_validate(given)


def container_of(spec):
    workload = Definition("TrialGroup", "team", "group", "uid", "id", spec)
    member = Member(name="pod", bundle=0, node="")
    return trial_pod(Launch(workload, "group", "uid", 1, spec.params, 0, [member]), member)["spec"][
        "containers"
    ][0]


def run(spec, folder, entrypoint=()):
    container, env = container_of(spec), {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    for variable in container["env"]:
        env[variable["name"]] = expand(variable["value"], env)
    argv = [expand(word, env) for field in ("command", "args") for word in container.get(field, ())]
    return subprocess.run([*entrypoint, *argv], env=env, cwd=folder, capture_output=True, text=True, input="")


def output(spec, folder, entrypoint=()):
    check_commands(spec)
    return run(spec, folder, entrypoint).stdout


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(value=VALUES)
@example(value="$(date)")
@example(value="it's")
@example(value="=sh")
def test_a_value_stays_text_in_every_kind_of_quotes(tmp_path_factory, shell, value):
    scripts, expected = SCRIPTS, f"[{value}]" * len(SCRIPTS)
    if value.isprintable():
        scripts, expected = SCRIPTS + HEREDOCS, expected + f"[{value}]v\n" * len(HEREDOCS)
    spec = spec_of(value, command=[*shell, "-c", "\n".join(scripts).replace("@", X)])
    assert output(spec, tmp_path_factory.getbasetemp()) == expected


SCRIPT = f"printf %s {X}"


@pytest.mark.parametrize(
    "fields",
    [
        {"command": ["/bin/sh", "-ec"], "args": [SCRIPT]},
        {"args": ["env", "A=1", "nice", "bash", "--norc", "-euo", "pipefail", "-c", "+x", "--", SCRIPT]},
        {"command": ["bash", "-co", "errexit", "--idle=${params.idle}", SCRIPT]},
        {"command": ["sh", "-c"], "bundles": [{"cpu": 1, "args": [SCRIPT]}]},
        {"command": ["false"], "args": ["a"], "bundles": [{"cpu": 1, "command": ["sh", "-c", SCRIPT]}]},
        {
            "podTemplate": {"spec": {"containers": [{"name": "trial", "command": ["sh", "-c"]}]}},
            "args": [SCRIPT],
        },
        {"command": ["flock", "lock", "-c", SCRIPT]},
        {"command": ["sh", "-c", 'exec "$@"', "sh", "sh", "-c", SCRIPT]},
        # In these no shell reads the value.
        {"command": ["sh", "-c", 'printf %s "$1"', "sh", X]},
        {"command": ["sh", "-c", 'printf %s "$A"'], "env": [{"name": "A", "value": X}]},
        {"command": ["printf", "%.0s%s", "-c", X]},
    ],
)
def test_the_script_is_found_wherever_it_stands(tmp_path, fields):
    assert output(spec_of(AWKWARD, **fields), tmp_path) == AWKWARD


UNSAFE = [
    "echo `echo @`",
    "echo ${A:-@}",
    "echo $((@))",
    "((@))",
    "[[ '@' -eq 1 ]]",
    "a[@]=1",
    "echo $'@'",
    'echo "\\@"',
    'echo "$@"',
    'echo "$A@"',
    "if A=1 eval 'echo @'; then :; fi",
    'eval "$(echo @)"',
    "timeout 5 bash -ec 'echo @'",
    "sh <<EOF\necho @\nEOF",
    "cat <<'EOF' | sh\necho @\nEOF",
    "cat <<EOF\n$(echo @)\nEOF",
    'echo "$(case a in a) echo "@";; esac)"',
    "echo $(A)",
    'echo "$(B)"',
    "echo '$(TRIALYARD_PARAMS)'",
]


@pytest.mark.parametrize("script", UNSAFE)
def test_where_it_cannot_stay_text_the_job_is_refused_and_nothing_runs(tmp_path, script):
    env = [{"name": "A", "value": X}, {"name": "B", "value": "--x=$(A)"}]
    template = {
        "image": "i",
        "bundles": [{"cpu": 1}],
        "env": env,
        "args": ["sh", "-c", script.replace("@", X)],
    }
    job = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "x", "type": "choice", "values": [1, "a b", AWKWARD]}],
        "maxTrials": 2,
        "trialTemplate": template,
    }
    with pytest.raises(UnsafeValue, match=r"^spec\.trialTemplate\.args\[2\]: the value .* of x .* in `env`"):
        check_commands(TuningJobSpec.model_validate(job))
    ran = run(spec_of(AWKWARD, **template), tmp_path)
    assert (ran.returncode, ran.stdout) == (2, "") and "in `env`" in ran.stderr


def test_what_may_be_a_script_is_refused_only_if_quoting_would_change_it(tmp_path):
    with pytest.raises(UnsafeValue):
        check_commands(spec_of("a b", args=["-c", SCRIPT]))
    assert output(spec_of("a b", args=["-c", f'printf %s "{X}"']), tmp_path, ["sh"]) == "a b"
    by_kubelet = {"command": ["sh", "-c", 'printf %s "$(A)"'], "env": [{"name": "A", "value": X}]}
    assert output(spec_of("a b", **by_kubelet), tmp_path) == "a b"


@pytest.mark.parametrize("value", [1e-05, -3, True, "", "--model=resnet/50,é@v1"])
def test_a_plain_value_is_put_in_as_it_is(value):
    for script in (each.replace("@", X) for each in SCRIPTS + HEREDOCS + UNSAFE[:-1]):
        # Another parameter's value has no bearing on it.
        spec = spec_of(value, command=["sh", "-c", script], params={"x": value, "y": AWKWARD})
        check_commands(spec)
        assert container_of(spec)["command"][2] == substitute(script, spec.params)
