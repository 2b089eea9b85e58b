"""Spaces that the search tests share."""

from trialyard.api.objective import Objective
from trialyard.api.parameters import Parameter, When
from trialyard.api.tuning import SearchSpec
from trialyard.api.tuningjob import TuningJobSpec


def parameter(name, type, low=None, high=None, when=None, **fields):
    # Unvalidated, so that parameters can come in any order.
    condition = When.model_construct(parameter=when[0], values=when[1]) if when else None
    return Parameter.model_construct(name=name, type=type, min=low, max=high, when=condition, **fields)


def spec(parameters, algorithm="random", start_with=(), mode="min", max_trials=100, exclude=()):
    return TuningJobSpec.model_construct(
        objective=Objective(metric="loss", mode=mode),
        parameters=parameters,
        search=SearchSpec.model_construct(
            algorithm=algorithm, start_with=list(start_with), exclude=list(exclude)
        ),
        max_trials=max_trials,
    )


# 2 * (1 + (1 + 3) + 4) points. A child is listed before its parent on purpose.
FINITE = [
    parameter("dampening", "int", 1, 3, log=True, when=("nesterov", [False])),
    parameter("optimizer", "choice", values=["adam", "sgd", "rms"]),
    parameter("nesterov", "choice", values=[True, False], when=("optimizer", ["sgd"])),
    parameter("decay", "float", 0, 0.35, step=0.1, when=("optimizer", ["rms"])),
    parameter("layers", "int", 2, 5, step=2, mutable=False),
]
FINITE_POINTS = [
    branch | {"layers": layers}
    for branch in [
        {"optimizer": "adam"},
        {"optimizer": "sgd", "nesterov": True},
        *({"optimizer": "sgd", "nesterov": False, "dampening": n} for n in (1, 2, 3)),
        *({"optimizer": "rms", "decay": decay} for decay in (0.0, 0.1, 0.2, 0.3)),
    ]
    for layers in (2, 4)
]

MIXED = [
    parameter("lr", "float", 1e-4, 0.1, log=True),
    parameter("width", "int", 16, 1024, log=True),
    parameter("batch", "choice", values=[64, 16, 32]),
    parameter("optimizer", "choice", values=["sgd", "adam"]),
    parameter("momentum", "float", 0, 0.99, when=("optimizer", ["sgd"])),
    parameter("fixed", "float", 1, 1),
]


def assert_in_mixed(point):
    assert 1e-4 <= point["lr"] <= 0.1
    assert type(point["width"]) is int
    assert 16 <= point["width"] <= 1024
    assert point["batch"] in (16, 32, 64)
    assert ("momentum" in point) == (point["optimizer"] == "sgd")
    assert 0 <= point.get("momentum", 0) <= 0.99
    assert repr(point["fixed"]) == "1.0"


def as_text(points):
    """Comparable whatever their order, with 1, 1.0 and True told apart."""
    return sorted(repr(sorted(point.items())) for point in points)
