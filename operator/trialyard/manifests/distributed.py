"""The variables by which a group's processes find each other, torchrun's among them."""

import re

from trialyard.api.base import Json
from trialyard.api.names import short_hash
from trialyard.api.status import Member
from trialyard.api.trialgroup import Bundle
from trialyard.manifests.definition import trial_container
from trialyard.manifests.launch import Launch

# Below Linux's ephemeral range and Kubernetes' node ports.
_FIRST_PORT, _PORT_PAIRS = 20000, 4500
# torchrun counts a change of size that breaks a collective as a restart.
_ELASTIC_RESTARTS = 1000
# How long a group below its full size waits for more pods at each change. torch's default is 30.
_LAST_CALL_SECONDS = 5
# After a SIGTERM torchrun kills its workers this soon, unless told otherwise.
_TORCHRUN_GRACE_SECONDS = 30
# From a pod's start until torchrun has imported torch and listens.
_IMPORT_SECONDS = 120
# torch's own limits for joining, under c10d and under the static rendezvous.
_JOIN_SECONDS, _STATIC_SECONDS = 600, 900
# The resources and DeviceClasses that take one process a unit, unlike a network card or a GPU's memory.
_DEVICE_RESOURCE = re.compile(
    r".+/([gnx]pu|gaudi|dcu|mlu|neuroncore|Ascend\d+[A-Z]?)|gpu\.intel\.com/(i915|xe)|google\.com/tpu"
)
_DEVICE_CLASS = re.compile(r"([gnx]pu|gaudi)\..+")
_OWN_RENDEZVOUS = re.compile(r"--standalone|rdzv.endpoint\W+(localhost|127\.0\.0\.1)")


def count_devices(bundle: Bundle, resources: Json) -> int:
    """The accelerators that a pod asks for otherwise than as `gpu`."""
    named = (str(count) for resource, count in resources.items() if _DEVICE_RESOURCE.fullmatch(resource))
    claimed = (each.count for each in bundle.devices or () if _DEVICE_CLASS.fullmatch(each.class_))
    return sum(int(count) for count in named if count.isdecimal()) + sum(claimed)


def peer_variables(launch: Launch, member: Member, devices: int) -> dict[str, str]:
    # Groups may share a host's network, so each attempt has ports of its own.
    port = _FIRST_PORT + 2 * (int(short_hash(f"{launch.trial_uid}/{launch.attempt}", 8), 16) % _PORT_PAIRS)
    variables = {
        "TRIALYARD_PEER_PORT": str(port + 1),
        "TRIALYARD_PEER_KEY": short_hash(f"peers/{launch.trial_uid}/{launch.attempt}", 32),
    }
    if devices > 1 or launch.is_group:
        variables["PET_NPROC_PER_NODE"] = str(max(1, devices))
        if launch.grace_seconds > _TORCHRUN_GRACE_SECONDS:
            variables["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(launch.grace_seconds)
    if not launch.is_group:
        return variables
    first_ranked = [bundle.service for bundle in launch.definition.template.bundles].index(False)
    master = variables["TRIALYARD_RANK0_HOST"] = launch.address(first_ranked, 0)
    variables["TRIALYARD_INDEX"] = str(member.index)
    for position, count in enumerate(launch.counts):
        name = re.sub(r"\W", "_", launch.definition.template.bundle_name(position)).upper()
        variables[f"TRIALYARD_HOSTS_{name}"] = ",".join(launch.address(position, i) for i in range(count))
    return variables | _rank_variables(launch, member, master, port)


def _rendezvous_settings(launch: Launch, member: Member, rank: int) -> str:
    """The first pods wait for the last as long as Trialyard does. A backend ignores what is another's."""
    patience, template = launch.start_seconds + _IMPORT_SECONDS, launch.definition.template
    settings = {
        "read_timeout": patience,
        "join_timeout": max(patience, _JOIN_SECONDS),
        "timeout": max(patience, _STATIC_SECONDS),
    }
    if launch.is_elastic:
        settings["last_call_timeout"] = _LAST_CALL_SECONDS
    # Else c10d looks its own name up to tell whether it is the host, and DNS may not have that yet.
    holders = (template.bundles[member.bundle], template)
    program = [*((each.command, each.args) for each in holders), trial_container(template)]
    if not _OWN_RENDEZVOUS.search(str(program)):
        settings["is_host"] = int(rank == 0)
    return ",".join(f"{key}={value}" for key, value in settings.items())


def _rank_variables(launch: Launch, member: Member, master: str, port: int) -> dict[str, str]:
    rank = launch.rank(member)
    if rank is None:
        return {}
    bundles = launch.definition.template.bundles
    ranked = [position for position, bundle in enumerate(bundles) if not bundle.service]
    most = sum(launch.counts[position] for position in ranked)
    least = sum(bundles[position].min_count or launch.counts[position] for position in ranked)
    variables: dict[str, object] = {
        "RANK": rank,
        "WORLD_SIZE": sum(not bundles[other.bundle].service for other in launch.members),
        "MASTER_ADDR": master,
        "MASTER_PORT": port,
        "PET_LOCAL_ADDR": launch.address(member.bundle, member.index),
        "PET_RDZV_CONF": _rendezvous_settings(launch, member, rank),
    }
    if launch.is_elastic:
        variables |= {
            "PET_NNODES": f"{least}:{most}",
            "PET_RDZV_BACKEND": "c10d",
            "PET_RDZV_ENDPOINT": f"{master}:{port}",
            "PET_RDZV_ID": f"{launch.trial}-{launch.attempt}",
            "PET_MAX_RESTARTS": _ELASTIC_RESTARTS,
            # With the store shared, the first pods never tell a later one where rank 0 is, and all time out.
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1,
        }
    else:
        variables |= {
            "PET_NNODES": most,
            "PET_NODE_RANK": rank,
            "PET_MASTER_ADDR": master,
            "PET_MASTER_PORT": port,
        }
    return {name: str(value) for name, value in variables.items()}
