"""From a trial's template to its shape: what the configuration makes of it, then what admission does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from trialyard.api.base import Json
from trialyard.api.config import Config, Pool, Size
from trialyard.api.fields import MAX_PODS
from trialyard.api.trialgroup import Bundle, Strategy, TrialTemplate
from trialyard.api.tuningjob import PlacementSpec
from trialyard.api.units import parse_quantity, seconds
from trialyard.placement.amounts import CPU, MEMORY, amount_of, as_quantity, frozen, summed
from trialyard.placement.charge import Charge, charge_of, with_requests
from trialyard.placement.devices.catalog import Catalog, Unavailable
from trialyard.placement.english import listed
from trialyard.placement.gpus import ANY_PART, WHOLE, hami
from trialyard.placement.node_rules import NodeRules, Toleration, rules_of
from trialyard.placement.pod_labels import identity_of
from trialyard.placement.pods import claims_of
from trialyard.placement.rules import priority
from trialyard.placement.rules.reading import rules_of_pod
from trialyard.placement.shape import Cut, Invalid, PodNeed, Shape
from trialyard.placement.sizes import known_sizes
from trialyard.placement.volumes import Volumes

_MOST_CUTS = 16


@dataclass(frozen=True, slots=True)
class Sized:
    """A bundle with its named size filled in."""

    quantities: tuple[tuple[str, str], ...]
    # Each way to make its pods, as their number and the GPUs of each; the fewest pods first.
    options: tuple[tuple[int, Fraction], ...]
    gpu_memory: int = 0
    # The class from which the pool has these GPUs claimed.
    gpu_class: str | None = None

    @property
    def sample_gpus(self) -> int:
        """A dry run asks for GPUs too, since admission may add tolerations for them."""
        return 0 if self.gpu_class else math.ceil(self.options[-1][1])


def size_bundles(template: TrialTemplate, namespace: str, config: Config) -> list[Sized] | Invalid:
    pool = config.pool(template.pool)
    if pool is None:
        known = [each.name for each in config.pools if each.admits(namespace)]
        choice = f"the pools are {listed(known)}" if known else f"namespace {namespace} may use no pool"
        return Invalid("UnknownPool", f"pool: there is no pool {template.pool!r}; {choice}")
    if not pool.admits(namespace):
        return Invalid("PoolForbidden", f"pool: namespace {namespace} may not use pool {pool.name}")
    if template.priority > pool.max_priority:
        limit = f"pool {pool.name} allows at most {pool.max_priority} (maxPriority)"
        return Invalid("PriorityForbidden", f"priority: {template.priority} is too high; {limit}")
    for field, asked, setting, most in (
        ("timeout", template.timeout, "maxTrialTimeout", pool.max_trial_timeout),
        ("reportTimeout", template.report_timeout, "maxReportTimeout", pool.max_report_timeout),
    ):
        if asked and most and seconds(asked) > seconds(most):
            limit = f"pool {pool.name} allows at most {most} ({setting})"
            return Invalid("TimeoutForbidden", f"{field}: {asked} is too long; {limit}")
    bundles = []
    for index, bundle in enumerate(template.bundles):
        sized = _size_bundle(bundle, pool, config)
        if isinstance(sized, Invalid):
            return replace(sized, message=f"bundles[{index}].{sized.message}")
        bundles.append(sized)
    if (pods := sum(each.options[0][0] for each in bundles)) > MAX_PODS:
        return Invalid(
            "TooManyPods", f"bundles: these come to {pods} pods; the limit is {MAX_PODS:,} a trial"
        )
    return bundles


def build_shape(
    owner: str,
    namespace: str,
    template: TrialTemplate,
    placement: PlacementSpec | None,
    bundles: Sequence[Sized],
    admitted: Sequence[Json],
    volumes: Volumes,
    catalog: Catalog,
) -> Shape:
    """`admitted` holds a pod of each bundle, as the API server would store it."""
    cuts: list[Cut] = [()]
    obstacle = None
    for index, (sized, pod) in enumerate(zip(bundles, admitted, strict=True)):
        charge = _without_gpus(charge_of(pod), sized.sample_gpus)
        rules = rules_of(pod["spec"], volumes.reach_of(namespace, claims_of(pod["spec"])))
        rules = _with_gpu_rules(rules, sized, pod, template)
        fewest, name = template.bundles[index].min_count, template.bundle_name(index)
        needs = [
            PodNeed(name, min(fewest or count, count), count, charge, gpu, rules, sized.quantities)
            for count, gpu in sized.options
        ]
        try:
            bundle = template.bundles[index]
            needs = [_with_devices(need, bundle, sized, pod, namespace, catalog) for need in needs]
        except Unavailable as error:
            obstacle = str(error)
        cuts = sorted(((*cut, need) for cut in cuts for need in needs), key=_pods)[:_MOST_CUTS]
    claims = tuple(sorted({claim for pod in admitted for claim in claims_of(pod["spec"])}))
    shape = Shape(
        owner=owner,
        namespace=namespace,
        pool=template.pool,
        cuts=tuple(cut for cut in cuts if _pods(cut) <= MAX_PODS),
        strategy=template.strategy,
        topology_key=template.topology_key,
        priority=template.priority,
        claims=claims,
        saves_gpus=placement is None or placement.strategy is None,
        pods=tuple(map(identity_of, admitted)),
        rules=tuple(rules_of_pod(pod, volumes) for pod in admitted),
        preempts_below=priority.preempts_below(admitted),
    )
    if placement:
        by_default = Strategy.PACK if any(need.uses_gpus for need in cuts[0]) else Strategy.SPREAD
        shape = replace(shape, between=placement.strategy or by_default, between_key=placement.topology_key)
    shape = _with_claims(shape, volumes, (template.storage and template.storage.claim_name) or "")
    return replace(shape, obstacle=obstacle) if obstacle else shape


def _with_gpu_rules(rules: NodeRules, sized: Sized, pod: Json, template: TrialTemplate) -> NodeRules:
    """The dry run asked for nvidia.com/gpu, and the real pod may ask for a slice by another name."""
    by_hami = "hami" in pod["spec"].get("schedulerName", "") and WHOLE.resource in dict(charge_of(pod).limits)
    rules = rules._replace(
        needs_hami=by_hami or any(name in hami.RESOURCES for name, _ in charge_of(pod).limits)
    )
    added = Toleration(WHOLE.resource, "Exists", effect="NoSchedule")
    if not sized.sample_gpus or added not in rules.tolerations:
        return rules
    if added in rules_of((template.pod_template or {}).get("spec") or {}).tolerations:
        return rules
    others = tuple(each for each in rules.tolerations if each != added)
    return rules._replace(tolerations=others, tolerates_for_gpu=(sized.options[-1][1], sized.gpu_memory))


def _with_devices(
    need: PodNeed, bundle: Bundle, sized: Sized, pod: Json, namespace: str, catalog: Catalog
) -> PodNeed:
    # With no `gpu`, gpuMemory is that of the bundle's devices.
    requests = [
        catalog.request(each.class_, each.count, 0 if need.gpu else sized.gpu_memory)
        for each in bundle.devices
    ]
    if sized.gpu_class:
        requests.append(catalog.request(sized.gpu_class, math.ceil(need.gpu), sized.gpu_memory))
        need = replace(need, gpu=Fraction(0))
    requests += catalog.requests_of(namespace, pod["spec"])
    amounts = frozen(summed([(each.resource, each.number or 1)] for each in requests))
    annotations = pod["metadata"].get("annotations") or {}
    return replace(
        need,
        charge=with_requests(need.charge, amounts),
        gpu_memory=sized.gpu_memory,
        devices=tuple(requests),
        cards=hami.card_ask(need.gpu, sized.gpu_memory, dict(need.charge.limits), annotations),
    )


def forbidden_pod(shape: Shape, config: Config) -> Invalid | None:
    """`gpusPerPod` holds for GPUs asked for as a resource or as devices too, also in `podTemplate`."""
    pool = config.pool(shape.pool)
    if pool is None or not pool.gpus_per_pod:
        return None
    for cut in shape.cuts:
        for index, need in enumerate(cut):
            gpus = need.gpu + dict(need.requests).get(WHOLE.resource, 0)
            gpus += sum(
                each.number
                for each in need.devices
                if each.device_class == pool.gpu_device_class or "gpu" in each.device_class.split(".")
            )
            if gpus and gpus not in pool.gpus_per_pod:
                has = f"its pod has {gpus} {WHOLE.resource} in all"
                return Invalid("PodSizeForbidden", f"bundles[{index}]: {has}; {_allowed_sizes(pool)}")
    return None


def _allowed_sizes(pool: Pool) -> str:
    return f"pool {pool.name} allows pods of {listed(sorted(pool.gpus_per_pod or ()), 'or')} gpu (gpusPerPod)"


def _pods(cut: Cut) -> int:
    return sum(need.most for need in cut)


def _size_bundle(bundle: Bundle, pool: Pool, config: Config) -> Sized | Invalid:
    sizes = known_sizes(config)
    if bundle.size is not None and bundle.size not in sizes:
        known = listed(sorted(sizes), most=64)
        return Invalid("UnknownSize", f"size: there is no size {bundle.size!r}; the sizes are {known}")
    size = sizes[bundle.size] if bundle.size is not None else Size.model_construct()
    cpu = size.cpu if bundle.cpu is None else bundle.cpu
    memory = size.memory if bundle.memory is None else bundle.memory
    gpu = parse_quantity((size.gpu if bundle.gpu is None else bundle.gpu) or 0)
    asked = {CPU: cpu or 0, MEMORY: memory or 0, **size.resources, **bundle.resources}
    amounts = frozen({resource: amount_of(resource, quantity) for resource, quantity in asked.items()})
    quantities = tuple(
        (
            resource,
            str(memory) if resource == MEMORY and isinstance(memory, str) else as_quantity(resource, amount),
        )
        for resource, amount in amounts
    )

    allowed, gpu_memory = _allowed_sizes(pool), amount_of(MEMORY, bundle.gpu_memory or 0)
    if bundle.gpu_memory is not None and not gpu_memory:
        return Invalid("PodSizeForbidden", "gpuMemory: must be above 0")
    if total := bundle.gpu_total:
        candidates = pool.gpus_per_pod or range(1, min(total, MAX_PODS) + 1)
        divisors = sorted({each for each in candidates if total % each == 0}, reverse=True)
        if not divisors:
            return Invalid("PodSizeForbidden", f"gpuTotal: {total} cannot be cut into equal pods; {allowed}")
        return Sized(
            quantities,
            tuple((total // each, Fraction(each)) for each in divisors),
            gpu_memory,
            pool.gpu_device_class,
        )
    if gpu_memory and not gpu and not bundle.devices:
        gpu = Fraction(1) if pool.gpus_per_pod else ANY_PART
    if gpu and pool.gpus_per_pod and gpu not in pool.gpus_per_pod:
        return Invalid("PodSizeForbidden", f"gpu: a pod of {float(gpu):g} gpu is not allowed; {allowed}")
    gpu_class = pool.gpu_device_class if gpu >= 1 or gpu == ANY_PART else None
    return Sized(quantities, ((bundle.count, gpu),), gpu_memory, gpu_class)


def _without_gpus(charge: Charge, gpus: int) -> Charge:
    requests, limits = (
        frozen({resource: amount - gpus * (resource == WHOLE.resource) for resource, amount in amounts})
        for amounts in (charge.requests, charge.limits)
    )
    return charge._replace(requests=requests, limits=limits)


def _with_claims(shape: Shape, volumes: Volumes, storage: str) -> Shape:
    claims = {name: volumes.claims.get((shape.namespace, name)) for name in shape.claims}
    one_node = tuple(name for name, claim in claims.items() if claim and claim.one_node)
    one_pod = tuple(name for name, claim in claims.items() if claim and claim.one_pod)
    obstacle = note = None
    if one_node:
        note = f"Claim {one_node[0]} is ReadWriteOnce, so all pods that use it run on one node."
    if one_pod:
        note = f"Claim {one_pod[0]} is ReadWriteOncePod, so one pod at a time can use it."
        if sum(need.count for need in shape.cuts[0]) > 1:
            obstacle = f"claim {one_pod[0]} is ReadWriteOncePod, and a trial has several pods"
    if (claim := claims.get(storage)) and (claim.read_only or claim.volume in volumes.read_only):
        cause = "it is ReadOnlyMany" if claim.read_only else f"so its volume {claim.volume} says"
        obstacle = (
            f"claim {storage} is read-only ({cause}); storage.claimName must name one that pods can write to"
        )
    if unbound := [name for name, claim in claims.items() if claim and volumes.must_bind_first(claim)]:
        obstacle = f"claim {unbound[0]} is not bound to a volume yet; its Events say why"
    if missing := [name for name, claim in claims.items() if claim is None]:
        obstacle = f'persistentvolumeclaim "{missing[0]}" not found; create it in namespace {shape.namespace}'
    return replace(shape, one_node_claims=one_node, one_pod_claims=one_pod, obstacle=obstacle, note=note)
