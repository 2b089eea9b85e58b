"""The list of the rules that a pod brings with it."""

from trialyard.api.base import Json
from trialyard.placement.rules import anti_affinity, pod_affinity, topology_spread, volume_binding
from trialyard.placement.rules.base import SchedulingRule
from trialyard.placement.volumes import Volumes

READERS = (pod_affinity.read, anti_affinity.read, topology_spread.read)


def rules_of_pod(pod: Json, volumes: Volumes) -> tuple[SchedulingRule, ...]:
    return (*(rule for read in READERS for rule in read(pod)), *volume_binding.read(pod, volumes))
