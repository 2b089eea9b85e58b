"""Parameters as arguments and files, read back by the parsers that programs use."""

import argparse
import json
import tomllib

import click
import pytest
import yaml
from absl import flags
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from tests.api.manifests import problems_of
from trialyard.api.trialgroup import TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.commands import command_and_args, dangling_options
from trialyard.manifests.expansion import expand
from trialyard.manifests.files import filled

BASE = {"image": "i", "command": ["train"], "bundles": [{"cpu": 1}]}
PARAMS = {
    "lr": -2e-05,
    "nesterov": True,
    "amp": False,
    "depth": None,
    "hidden": [64, -1e-07],
    "name": "-$(V) a",
}


def arguments(params, **fields):
    words = command_and_args(TrialTemplate.model_validate(BASE | fields), 0, params)
    return [expand(word, {"V": "expanded"}) for word in words.get("args", ())]


def test_flags_for_argparse():
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--lr", type=float)
    parser.add_argument("--nesterov", action="store_true")
    parser.add_argument("--amp", action="store_true")
    parser.add_argument("--depth", type=int)
    parser.add_argument("--hidden", type=float, nargs="+")
    parser.add_argument("--name")

    assert vars(parser.parse_args(arguments(PARAMS, args=["d"], passParams="flags"))) == PARAMS | {
        "data": "d"
    }


def test_flags_for_click():
    options = [
        click.Option(["--lr"], type=float),
        click.Option(["--nesterov"], is_flag=True),
        click.Option(["--amp"], is_flag=True),
        click.Option(["--depth"], type=int),
        click.Option(["--hidden"], type=float, nargs=2),
        click.Option(["--name"]),
    ]
    read = click.Command("train", params=options).make_context("train", arguments(PARAMS, passParams="flags"))

    assert read.params == PARAMS | {"hidden": (64, -1e-07)}


def test_flags_for_absl():
    values, params = flags.FlagValues(), {name: PARAMS[name] for name in PARAMS if name != "hidden"}
    flags.DEFINE_float("lr", 1, "", flag_values=values)
    flags.DEFINE_bool("nesterov", False, "", flag_values=values)
    flags.DEFINE_bool("amp", False, "", flag_values=values)
    flags.DEFINE_integer("depth", None, "", flag_values=values)
    flags.DEFINE_string("name", "", "", flag_values=values)

    assert values(["train", *arguments(params, passParams="flags")]) == ["train"]
    assert values.flag_values_dict() == params


TEXTS = st.lists(st.sampled_from([*"\\'\", =[]{}:$a1é", "${oc.env:HOME}", "null", "1e3"]), max_size=5).map(
    "".join
)
SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-1e20, 1e20) | TEXTS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(VALUES)
@example("\\${oc.env:HOME}\\")
@example("True")
@example([1e-05, 1e22, "a,b"])
def test_hydra_reads_each_value_as_it_is(value):
    (override,) = OverridesParser.create().parse_overrides(arguments({"x": value}, passParams="hydra"))

    read = OmegaConf.to_container(OmegaConf.create({"x": override.value()}), resolve=True)

    assert json.dumps(read["x"]) == json.dumps(value)


def test_hydra_as_people_write_it():
    params = {"lr": 0.1, "hidden": [64, 64], "x": None, "model.act": "relu"}

    assert arguments(params, passParams="hydra") == ["lr=0.1", "hidden=[64,64]", "x=null", "model.act=relu"]


def test_a_script_gets_them_after_its_own_name():
    script = ["-c", 'train "$@"']

    assert arguments({"a": 1}, command=["sh"], args=script, passParams="flags") == [*script, "sh", "--a=1"]
    assert arguments({"a": 1}, passParams="flags", bundles=[{"cpu": 1, "service": True}, {"cpu": 1}]) == []


def test_an_option_goes_with_its_inactive_parameter_and_a_number_stays_one():
    args = ["--momentum", "${params.momentum}", "-s", "${params.shift}", "--fast", "${params.extra}"]

    assert arguments({"shift": -2e-05}, args=args) == ["-s", "-0.00002", "--fast"]


def test_lists_maps_and_null_are_json():
    params = {"a": [64, "b"], "b": {"c": True}, "c": None}

    assert arguments(params, args=[f"${{params.{name}}}" for name in params]) == [
        '[64,"b"]',
        '{"c":true}',
        "null",
    ]


def job(parameters=({"name": "x", "type": "choice", "values": [1, 2]},), **template):
    spec = {"objective": {"metric": "m", "mode": "max"}, "maxTrials": 1, "parameters": list(parameters)}
    head = {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "j"}}
    return head | {"spec": spec | {"trialTemplate": BASE | template}}


def test_what_may_be_a_dangling_option_is_named():
    parameters = [
        {"name": "x", "type": "choice", "values": [1, 2]},
        {"name": "y", "type": "int", "min": 0, "max": 1, "when": {"parameter": "x", "values": [1]}},
    ]
    spec = job(parameters, args=["--a", "${params.x}", "--b", "${params.y}", "--y", "${params.y}"])["spec"]

    ((path, message),) = dangling_options(TuningJobSpec.model_validate(spec))

    assert path[-2:] == ("args", 3)
    assert message.endswith("write --b=${params.y}")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (
            job(args=["${args}"]),
            "args[0]: ${args} is W&B's, and is not replaced here; remove it, and set `passParams",
        ),
        (job(command=["sh", "-c", "train | tee"], passParams="flags"), "command[2]: passParams cannot reach"),
        (
            job([{"name": "x", "type": "choice", "values": [["--rm"]]}], passParams="flags"),
            "read as an option",
        ),
        (
            job([{"name": "x", "type": "choice", "values": [[{"a,b": 1}]]}], passParams="hydra"),
            "the key 'a,b'",
        ),
        (job(files={"config.yaml": ""}), "must be a file's absolute path"),
        (job(files={"/c": "${params.y}"}), "${params.y} names no parameter"),
        (job(files={"/a": "a" * 60_000, "/b": "b" * 60_000}), "the limit is 100 KiB"),
        (job(bundles=[{"cpu": 0}]), "bundles[0]: it asks for nothing"),
        (job(bundles=[{"cpu": "0m", "memory": "0Mi"}]), "bundles[0]: it asks for nothing"),
    ],
)
def test_what_could_not_work_is_refused(manifest, message):
    (problem,) = problems_of(manifest)

    assert message in str(problem)


def test_a_file_reads_the_same_as_yaml_json_and_toml():
    params = {"lr": 1e-05, "big": 1e22, "hidden": [1e-07, "a"], "on": True}

    def lines(form):
        return [form.format(name, f"${{params.{name}}}") for name in params]

    assert yaml.safe_load(filled("\n".join(lines("'{}': {}")), params)) == params
    assert tomllib.loads(filled("\n".join(lines("{} = {}")), params)) == params
    assert json.loads(filled("{" + ", ".join(lines('"{}": {}')) + "}", params)) == params


def test_an_inactive_parameter_takes_its_line_along():
    text = "a: ${params.a}\nb: ${params.b}\nboth: [${params.a}, ${params.b}]\ncost: $$5 $(V)\n"

    assert filled(text, {"a": 1}) == "a: 1\nboth: [1, null]\ncost: $$5 $(V)\n"
