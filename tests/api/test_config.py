from fractions import Fraction

import pytest
from click.testing import CliRunner

from charts.generate import CHART
from charts.values import values_schema
from trialyard.api.config import CHART_VALUES, Config, ConfigError, load_config
from trialyard.api.units import parse_quantity, seconds
from trialyard.cli.main import trialyard

TEXT = """\
pools:
  - name: gpu
    nodeSelector: {example.com/gpu: "true"}
    namespaces: null
    weights: {research: 2}
    gpusPerPod: [1, 2, 4]
    gpuSharing: {kind: timeSlicing, replicas: 4}
  - name: default
sizes:
  gpu.tiny: {cpu: 500m, gpu: 25e-2, memory: 2Gi}
"""


def test_a_configuration_is_read_with_its_defaults():
    config = load_config(TEXT)

    assert config.pool("gpu").weights == {"research": 2}
    assert config.pool("default").start_timeout == "10m"
    assert config.pool("other") is None
    assert config.sizes["gpu.tiny"].gpu == 0.25
    assert load_config("# nothing\n") == Config()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_the_same_as_windows_saves_it(encoding):
    assert load_config(TEXT.replace("\n", "\r\n").encode(encoding)) == load_config(TEXT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pools:\n- name: a\n  polcy: fifo", "line 3: pools[0].polcy: unknown field; did you mean policy?"),
        ("pools: [{name: a, policy: FIFO}]", "did you mean fifo?"),
        ("pools: [{name: a}, {name: a}]", "pools[1].name: the name a is used twice"),
        ("pools: [{name: a, queueTimeout: 30}]", "pools[0].queueTimeout: must be a duration"),
        ("pools: [{name: a, nodeSelector: {gpu: true}}]", "nodeSelector.gpu: must be a string"),
        ("pools: [{name: a, weights: {team: 0}}]", "weights.team: must be above 0"),
        ("pools: [{name: a, gpuSharing: {kind: mps}}]", "gpuSharing.replicas: is required with mps"),
        ("pools: [{name: a, gpuSharing: {kind: mig}}]", "gpuSharing.profiles: is required with mig"),
        (
            "pools: [{name: a, limits: {team: {gpus: 1}}}]",
            "limits.team.gpus: unknown field; did you mean gpu?",
        ),
        ("pools: [{name: a, limits: {team-*: {gpu: 1}}}]", "must be a namespace's name, or *"),
        ("pools: [{name: a, limits: {a: {resources: {nvidia.com/gpu: 1}}}}]", "is a GPU, which `gpu` limits"),
        ("pools: [{name: a, maxTrialTimeout: 0s}]", "maxTrialTimeout: must be longer than 0s"),
        ("replicas: 2", "replicas: unknown field"),
        ("pools: []", "pools: must not be empty"),
        ("sizes: {big: {gpu: 1.5}}", "sizes.big.gpu: must be a whole number"),
        ("sizes: {big: {}}", "sizes.big: is empty"),
        ("sizes: {}\nsizes: {}", "line 2: sizes is set twice"),
        ("sizes: {}\n---\nsizes: {}", "line 3: the configuration must be a single document"),
        ("pools: [", "not valid YAML"),
    ],
)
def test_a_bad_configuration_names_the_field_and_the_cause(text, message):
    with pytest.raises(ConfigError) as refusal:
        load_config(text)

    assert message in str(refusal.value)


def test_validate_takes_the_charts_values_and_names_a_namespace_that_is_not_admitted(tmp_path):
    def validate(text):
        (tmp_path / "values.yaml").write_text(text)
        return CliRunner().invoke(trialyard, ["validate", "--config", str(tmp_path / "values.yaml")])

    assert set(values_schema()["properties"]) - CHART_VALUES == {"pools", "sizes"}
    assert "in the chart's values is valid" in validate((CHART / "values.yaml").read_text()).stdout
    pool = (
        "pools:\n- name: a\n  namespaces: [vision]\n  weights: {vison: 2}\n  limits: {'*': {}, nlp: {gpu: 1}}"
    )
    warned = validate(f"replicas: 1\n{pool}")
    assert warned.exit_code == 0
    assert [line.partition(".yaml:")[2] for line in warned.stderr.splitlines()] == [
        "5: warning: pools[0].weights.vison: has no effect, since pool a does not admit namespace vison;"
        " did you mean vision?",
        "6: warning: pools[0].limits.nlp: has no effect, since pool a does not admit namespace nlp",
    ]
    assert "pool: unknown field; did you mean pools?" in validate("replicas: 1\npool: []").stderr


def test_quantities_are_exact():
    written = [0.1, "100m", "1e-1", ".1", "100000u"]

    assert {parse_quantity(quantity) for quantity in written} == {Fraction(1, 10)}
    assert [parse_quantity(text) for text in ("1.5Gi", "2k", "1E", "1E2")] == [3 * 2**29, 2000, 10**18, 100]
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity("4GB")


def test_durations_add_up():
    assert [seconds(text) for text in ("90s", "1h30m", "1.5d", "250ms")] == [90, 5400, 129_600, 0.25]
    with pytest.raises(ValueError, match="not a duration"):
        seconds("90")
