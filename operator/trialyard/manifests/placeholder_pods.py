"""Pods that stand for waiting trials, since an autoscaler adds nodes only for pods that are pending."""

from collections.abc import Iterator

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.config import Pool
from trialyard.api.trialgroup import Strategy
from trialyard.manifests.constraints import add_strategy, require_nodes, require_pods
from trialyard.manifests.definition import Definition
from trialyard.manifests.devices import add_claims
from trialyard.placement import gpus
from trialyard.placement.amounts import CPU, MIB, as_quantity, is_shared_out, summed
from trialyard.placement.gpus import gke, mig
from trialyard.placement.layout import STRICT
from trialyard.placement.node_rules import HOSTNAME, Requirement
from trialyard.placement.pod_labels import of_an_earlier_trial
from trialyard.placement.rules.pod_affinity import PodAffinity
from trialyard.placement.shape import PodNeed, Shape

_GROUP_LABEL = f"{names.GROUP}/placeholder-group"
# Which cards are large enough is left to a node affinity.
_ANY_CARD = gpus.WHOLE._replace(memory=2**60)


def placeholder_prefix(definition: Definition) -> str:
    return f"{definition.stem}-placeholder-"


def placeholder_pods(
    definition: Definition,
    shape: Shape,
    pool: Pool,
    offers: gpus.Offers,
    trial: int,
    image: str,
    priority_class: str | None,
    present: gpus.Offers = (),
) -> Iterator[Json]:
    """The pods for one waiting trial; none if its GPUs cannot be expressed with these offers.

    `present` are the slices that the pool's nodes have now.
    """
    # With gpuTotal, the smallest pods: the size of nodes that do not exist yet is unknown.
    pods = [need for need in shape.cuts[-1] for _ in range(need.count)]
    if any(need.gpu and _grant(offers, need) is None for need in pods):
        return
    # Asked for pod by pod, an autoscaler could add nodes that are too small for the whole.
    merged = shape.strategy is Strategy.STRICT_PACK and shape.topology_key == HOSTNAME
    groups = [pods] if merged else [[need] for need in pods]
    labels = {
        names.OWNER_LABEL: definition.uid,
        names.ROLE_LABEL: names.PLACEHOLDER_ROLE,
        _GROUP_LABEL: str(trial),
    }
    version = names.short_hash(repr((shape.key, offers, present, pool.node_selector)))
    for index, needs in enumerate(groups):
        spec = _spec(needs, pool, offers, image)
        _ask_for_devices(spec, definition.uid, needs, offers, present)
        _add_pod_rules(spec, shape)
        if priority_class:
            spec["priorityClassName"] = priority_class
        if len(groups) > 1 and shape.strategy in STRICT:
            add_strategy(spec, shape.strategy, shape.topology_key, {"matchLabels": labels})
        if shape.between is Strategy.STRICT_SPREAD:
            others = {
                "matchLabels": {names.OWNER_LABEL: definition.uid},
                "matchExpressions": [Requirement(_GROUP_LABEL, "NotIn", (str(trial),)).to_json()],
            }
            add_strategy(spec, shape.between, shape.between_key, others)
        metadata = {
            "name": f"{placeholder_prefix(definition)}{version}-{trial}-{index}",
            "namespace": definition.namespace,
            "labels": labels,
            "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
            "ownerReferences": [definition.reference()],
        }
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _add_pod_rules(spec: Json, shape: Shape) -> None:
    """A placeholder that is bound where its trial may not go brings no node."""
    pod, earlier = shape.pods[0], of_an_earlier_trial(shape.pods[0])
    # kube-scheduler preempts on one node only, so over a wider domain a placeholder would keep trials out.
    terms = [term for term in pod.repels if term.topology_key == HOSTNAME]
    for term in terms:
        require_pods(spec, "podAntiAffinity", term.to_json())
    if any(term.selects(earlier, {}) for term in terms):
        own = {names.OWNER_LABEL: shape.owner, names.ROLE_LABEL: names.PLACEHOLDER_ROLE}
        add_strategy(spec, Strategy.STRICT_SPREAD, HOSTNAME, {"matchLabels": own})
    for rule in shape.rules[0]:
        # Trials that want each other may start anywhere, and a placeholder is not one of them.
        if isinstance(rule, PodAffinity) and not any(term.selects(pod, {}) for term in rule.terms):
            for term in rule.terms:
                require_pods(spec, "podAffinity", term.to_json())


def _grant(offers: gpus.Offers, need: PodNeed) -> gpus.Grant | None:
    return need.grant((_ANY_CARD, *offers))


def _ask_for_devices(
    spec: Json, owner: str, needs: list[PodNeed], offers: gpus.Offers, present: gpus.Offers
) -> None:
    resources = spec["containers"][0]["resources"]
    templates = [
        name for need in needs for name in dict.fromkeys(each.template for each in need.devices) if name
    ]
    if templates:
        claims = [
            {"name": f"claim-{at}", "resourceClaimTemplateName": name} for at, name in enumerate(templates)
        ]
        spec["resourceClaims"], resources["claims"] = claims, [{"name": each["name"]} for each in claims]
    add_claims(spec, owner, [each for need in needs for each in need.devices])

    granted = [(need, grant.offer) for need in needs if (grant := _grant(offers, need))]
    if cards := [need.cards for need, offer in granted if need.cards and offer.method == "hami"]:
        largest = max(cards, key=lambda each: (each.part, each.mebibytes))
        resources["limits"] |= {name: str(amount) for name, amount in largest.limits().items()}
    if whole := [need for need, offer in granted if offer is _ANY_CARD]:
        require_nodes(spec, (_whole_cards(max(need.gpu_memory for need in whole), (*offers, *present)),))


def _whole_cards(memory: int, slices: gpus.Offers) -> tuple[Requirement, ...]:
    """Slices go by the same resource name, and a placeholder that is bound to one brings no node."""
    marks = {each.selector[-1] for each in slices if each.resource == gpus.WHOLE.resource and each.selector}
    return (
        *(Requirement(key, "DoesNotExist") for key in (gke.STRATEGY_LABEL, mig.GKE_PROFILE_LABEL)),
        *(Requirement(key, "NotIn", (value,)) for key, value in sorted(marks)),
        *([Requirement("nvidia.com/gpu.memory", "Gt", (str((memory - 1) // MIB),))] if memory else []),
    )


def _spec(needs: list[PodNeed], pool: Pool, offers: gpus.Offers, image: str) -> Json:
    grants = [grant for need in needs if (grant := _grant(offers, need))]
    amounts = summed(
        [*(need.requests for need in needs), [(each.offer.resource, each.units) for each in grants]]
    )
    requests = {name: as_quantity(name, amount) for name, amount in amounts.items() if is_shared_out(name)}
    rules = list(dict.fromkeys(need.rules for need in needs))
    # A quota or a LimitRange may insist on a cpu limit; then the real pods have one too.
    cpu_limited = all(CPU in dict(need.charge.limits) for need in needs)
    limits = {name: quantity for name, quantity in requests.items() if name != CPU or cpu_limited}
    selectors = [*(each.selector for each in rules), *(each.offer.selector for each in grants)]
    tolerations = dict.fromkeys(toleration for each in rules for toleration in each.tolerations)
    spec: Json = {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "nodeSelector": pool.node_selector | {key: value for each in selectors for key, value in each},
        "tolerations": [
            {key: value for key, value in each._asdict().items() if value} for each in tolerations
        ],
        # No runAsUser: the pause image names its own, and OpenShift allots each namespace a range.
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": "placeholder",
                "image": image,
                "resources": {"requests": requests, "limits": limits},
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    }
    required = (terms for each in rules for terms in (each.affinity, *(reach for _, reach in each.volumes)))
    for terms in dict.fromkeys(filter(None, required)):
        require_nodes(spec, terms)
    return spec
