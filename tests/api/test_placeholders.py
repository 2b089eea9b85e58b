from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard.api.placeholders import substitute, unknown_parameters
from trialyard.api.problems import dotted
from trialyard.api.trialgroup import TrialTemplate
from trialyard.sandbox.kubelet.launch import expand

VARIABLES = {"HOME": "/home/a"}
PIECES = ["$", "$$", "(", ")", "$(", "$(HOME)", "HOME", " ", "'", "\\1", "{", "}"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(before=TEXT, between=TEXT, after=TEXT, first=TEXT, second=TEXT)
def test_values_come_through_the_kubelet_unchanged_whatever_stands_around_them(
    before, between, after, first, second
):
    written = substitute(before + "${params.a}" + between + "${params.b}" + after, {"a": first, "b": second})

    plain = expand(f"{before}<a>{between}<b>{after}", VARIABLES)
    assert expand(written, VARIABLES) == plain.replace("<a>", first).replace("<b>", second)


def test_other_dollar_text_is_left_alone():
    text = "$HOME $(HOME) $$ ${HOME} ${param.x} --lr=${params.model.lr}"

    assert substitute(text, {"model.lr": 1e-05}) == text.replace("${params.model.lr}", "1e-05")


def test_a_value_is_not_searched_for_placeholders():
    assert expand(substitute("${params.a}", {"a": "${params.b}", "b": 1}), {}) == "${params.b}"


def test_booleans_are_lower_case_and_an_inactive_parameter_leaves_nothing():
    assert substitute("--fast=${params.fast}", {"fast": True}) == "--fast=true"
    assert substitute("--momentum=${params.momentum}", {"fast": True}) is None


def test_unknown_parameters_are_found_in_every_field():
    template = TrialTemplate(
        image="a",
        command=["${params.known}", "${params.a}"],
        bundles=[{"cpu": 1, "args": ["${params.b}"], "env": [{"name": "C", "value": "${params.c}"}]}],
    )

    assert [(dotted(path), name) for path, name in unknown_parameters(template, ["known"])] == [
        ("command[1]", "a"),
        ("bundles[0].args[0]", "b"),
        ("bundles[0].env[0].value", "c"),
    ]
