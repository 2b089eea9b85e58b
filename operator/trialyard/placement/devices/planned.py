"""What a trial's pods ask of each node's devices, and which devices a booked pod is to get."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from trialyard.placement.amounts import GPU_PARTS, frozen
from trialyard.placement.devices.accounts import DeviceAccounts, NodeDevices
from trialyard.placement.devices.base import Ask, choose
from trialyard.placement.devices.requests import Request
from trialyard.placement.devices.selectors import NoSuchField
from trialyard.placement.gpus import WHOLE
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts, zeros
from trialyard.placement.shape import Cut, Devices, PodNeed


def device_amounts(accounts: DeviceAccounts, cut: Cut, size: int) -> list[dict[str, Ints]]:
    """By bundle, resource and node, what a pod takes beyond its requests."""
    amounts: list[dict[str, Ints]] = [{} for _ in cut]
    tracked: dict[Ask, None] = {}
    for position, here in accounts.on.items():
        asks = [_asks(need, here) for need in cut]
        every = {ask.resource: ask for own in asks for ask in own}
        tracked |= dict.fromkeys(every.values())
        for need, own, rows in zip(cut, asks, amounts, strict=True):
            taken = _taken(own, list(every.values()), here)
            taken.subtract(_requested(need))
            for resource, amount in (+taken).items():
                if resource not in rows:
                    rows[resource] = zeros(size)
                rows[resource][position] = amount
    accounts.track(tracked)
    return amounts


def choose_devices(accounts: DeviceAccounts, need: PodNeed, position: int) -> Devices | None:
    here = accounts.on.get(position)
    if here is None or not (asks := _asks(need, here)):
        return None
    free, narrowed, gpus, amounts = dict(here.free), [], 0, Counter[str]()
    for ask in asks:
        chosen = choose(ask, here.portions(ask), free)
        narrowed.append(ask.narrowed(chosen))
        gpus += sum(each.device.measure == GPU_PARTS for each in chosen)
        amounts[GPU_PARTS] += sum(each.size for each in chosen if each.device.measure == GPU_PARTS)
        amounts[ask.resource] += len(chosen)
    return Devices(tuple(narrowed), gpus, frozen(amounts))


def most_trials(accounts: DeviceAccounts, cut: Cut, room: NodeAmounts, limit: int) -> int:
    """A device that several nodes reach is in the room of each, but serves one pod."""
    bounds = [limit]
    for request in {each for need in cut for each in need.devices}:
        local, common = 0, dict[frozenset[str], int]()
        for position, here in accounts.on.items():
            devices = [each.device for each in here.portions(request)]
            free = max(int(room[request.resource][position]), 0)
            own = sum(not each.on_several_nodes for each in devices)
            shared = frozenset(each.id for each in devices if each.on_several_nodes)
            local += min(free, own)
            common[shared] = max(common.get(shared, 0), min(free, len(shared)))
        if any(common):
            needed = sum(need.count * _requested(need).get(request.resource, 0) for need in cut)
            bounds.append((local + min(sum(common.values()), len(frozenset().union(*common)))) // needed)
    return min(bounds)


def sizes_on_offer(accounts: DeviceAccounts, cut: Cut) -> list[list[Request]]:
    """For each request by memory, one for each size of device that would do, the largest first."""
    by_request = []
    for request in dict.fromkeys(each for need in cut for each in need.devices if each.memory):
        sizes = {each.device.memory for here in accounts.on.values() for each in here.portions(request)}
        by_request.append(
            [replace(request, memory=size, most_memory=size) for size in sorted(sizes - {0})[::-1]]
        )
        accounts.track(by_request[-1])
    return by_request


def spare_memory(sizes: list[list[Request]], room: NodeAmounts, nodes: int) -> Floats:
    """By node, from 0 to 1, how much larger than needed its smallest free devices are."""
    spare = np.zeros(nodes)
    for requests in sizes:
        of_request = np.ones(nodes)
        for each in requests:
            of_request[room[each.resource] > 0] = 1 - requests[-1].memory / each.memory
        spare += of_request / len(sizes)
    return spare


def failing_selectors(accounts: DeviceAccounts, need: PodNeed, nodes: int) -> Iterator[tuple[Mask, str]]:
    """The nodes on which kube-scheduler would give up, each with what to follow "the node has"."""
    failing: dict[str, Mask] = {}
    for request in need.devices:
        for position, here in accounts.on.items():
            try:
                if not here.portions(request):
                    request.matching(here.node.devices)
            except NoSuchField as field:
                text = f"a device on which a selector reads {field}, which it lacks"
                failing.setdefault(text, np.zeros(nodes, np.bool_))[position] = True
    return ((mask, text) for text, mask in failing.items())


def _requested(need: PodNeed) -> dict[str, int]:
    resources = {each.resource for each in need.devices}
    return {resource: amount for resource, amount in need.requests if resource in resources}


def _asks(need: PodNeed, here: NodeDevices) -> list[Ask]:
    asks: list[Ask] = list(need.devices)
    if here.node.served or need.cards:
        units, grant = Counter(dict(need.requests)), need.grant(here.node.gpus)
        units.update({grant.offer.resource: grant.units} if grant else {})
        asks += [replace(each, number=units[name]) for name, each in here.node.served if units[name]]
        if need.cards and units[WHOLE.resource] and not here.node.devices[0].driver:
            asks.append(need.cards)
    return asks


def _taken(own: Sequence[Ask], every: Sequence[Ask], here: NodeDevices) -> Counter[str]:
    """What one request takes is lost to every other that could have had the same."""
    taken = Counter[str]()
    for ask in own:
        portions = sorted(here.portions(ask), key=lambda each: each.size)
        number, takes = ask.number or max(len(portions), 1), {each.takes for each in portions}
        for other in every:
            within = takes and takes <= {each.takes for each in here.portions(other)}
            if within or other.resource == ask.resource:
                taken[other.resource] += number
        for each in portions[:number] if len({each.device.measure for each in portions}) == 1 else ():
            taken[each.device.measure] += each.size
    return taken
