"""What makes kube-scheduler bind a pod where the planner booked it: resources, a pin, and the strategies."""

from collections.abc import Iterable, Sequence

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.trialgroup import Strategy
from trialyard.manifests.devices import add_devices
from trialyard.manifests.volume_pods import size_init_containers
from trialyard.placement.amounts import CPU
from trialyard.placement.node_rules import HOSTNAME, NAME_FIELD, PREFERRED, REQUIRED, Requirement, Terms
from trialyard.placement.rules.pod_affinity import PodAffinity
from trialyard.placement.rules.topology_spread import allow_pin
from trialyard.placement.shape import Shape, Slot


def constrain(pod: Json, shape: Shape, slot: Slot, slots: Sequence[Slot]) -> None:
    """Completes a trial's pod. `slots` are all that were booked with this one."""
    spec, metadata = pod["spec"], pod["metadata"]
    quantities = list(shape.cuts[0][slot.bundle].quantities)
    if slot.grant:
        quantities.append((slot.grant.offer.resource, str(slot.grant.units)))
        if slot.grant.offer.selector:
            section(spec, "nodeSelector").update(slot.grant.offer.selector)
    set_resources(pod, quantities)
    section(metadata, "annotations")[names.PLANNED_NODE_ANNOTATION] = slot.node
    add_devices(pod, shape.owner, slot)
    # The pin keeps ledger and scheduler agreed. With the strategies alone a group can strand itself.
    if slot.hostname and slot.hostname_is_unique:
        require_nodes(spec, ((Requirement(HOSTNAME, "In", (slot.hostname,)),),))
    else:
        require_nodes(spec, ((Requirement(NAME_FIELD, "In", (slot.node,), is_field=True),),))
    allow_pin(spec)

    labels = metadata["labels"]
    is_group = len(slots) > 1 or shape.elastic
    # Required affinity by a label that the node lacks could never be met.
    can_be_met = slot.hostname or shape.topology_key != HOSTNAME
    # Nor could it beside the pod's own: kube-scheduler looks for one pod that matches all terms.
    clashes = shape.strategy is Strategy.STRICT_PACK and any(
        isinstance(rule, PodAffinity) for rule in shape.rules[slot.bundle]
    )
    if is_group and can_be_met and not clashes:
        same_attempt = {
            key: labels[key] for key in (names.OWNER_LABEL, names.TRIAL_LABEL, names.ATTEMPT_LABEL)
        }
        add_strategy(spec, shape.strategy, shape.topology_key, {"matchLabels": same_attempt})
    if shape.between is not None and not (shape.saves_gpus and shape.between is Strategy.PACK):
        others: Json = {"matchLabels": {names.OWNER_LABEL: shape.owner, names.ROLE_LABEL: names.TRIAL_ROLE}}
        if is_group:
            others["matchExpressions"] = [
                Requirement(names.TRIAL_LABEL, "NotIn", (labels[names.TRIAL_LABEL],)).to_json()
            ]
        add_strategy(spec, shape.between, shape.between_key, others)


def set_resources(pod: Json, quantities: Iterable[tuple[str, str]]) -> None:
    """cpu is only requested, so that a trial may use what is idle. All else is a limit too."""
    container = next(each for each in pod["spec"]["containers"] if each["name"] == names.TRIAL_CONTAINER)
    for resource, quantity in quantities:
        section(container, "resources", "requests")[resource] = quantity
        if resource != CPU:
            section(container, "resources", "limits")[resource] = quantity
    size_init_containers(pod)


def require_nodes(spec: Json, terms: Terms) -> None:
    """Terms are alternatives, so each of these is joined to each that the pod has."""
    required = section(spec, "affinity", "nodeAffinity", REQUIRED)
    required["nodeSelectorTerms"] = [
        _joined(given, term) for given in required.get("nodeSelectorTerms") or [{}] for term in terms
    ]


def add_strategy(spec: Json, strategy: Strategy, topology_key: str, selector: Json) -> None:
    term = {"labelSelector": selector, "topologyKey": topology_key}
    match strategy:
        case Strategy.STRICT_PACK:
            require_pods(spec, "podAffinity", term)
        case Strategy.STRICT_SPREAD:
            require_pods(spec, "podAntiAffinity", term)
        case Strategy.PACK:
            _append(
                section(spec, "affinity", "podAffinity"), PREFERRED, {"weight": 100, "podAffinityTerm": term}
            )
        case Strategy.SPREAD:
            # The API server takes one constraint for each key and action.
            action = {"topologyKey": topology_key, "whenUnsatisfiable": "ScheduleAnyway"}
            if not any(
                action.items() <= each.items() for each in spec.get("topologySpreadConstraints") or ()
            ):
                _append(spec, "topologySpreadConstraints", {"maxSkew": 1, **term, **action})


def require_pods(spec: Json, kind: str, term: Json) -> None:
    """`kind` is podAffinity or podAntiAffinity."""
    _append(section(spec, "affinity", kind), REQUIRED, term)


def section(parent: Json, *path: str) -> Json:
    """The mapping at this path, made if it is missing or null."""
    for key in path:
        if parent.get(key) is None:
            parent[key] = {}
        parent = parent[key]
    return parent


def _append(parent: Json, key: str, item: Json) -> None:
    parent[key] = [*(parent.get(key) or ()), item]


def _joined(given: Json, requirements: Iterable[Requirement]) -> Json:
    term = dict(given)
    for requirement in requirements:
        _append(term, "matchFields" if requirement.is_field else "matchExpressions", requirement.to_json())
    return term
