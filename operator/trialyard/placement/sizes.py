"""Named sizes: TorchX's generic ones, and a cluster's own."""

from trialyard.api.config import Config, Size

_GENERIC = {
    "cpu.nano": Size(cpu=1, memory="512Mi"),
    "cpu.micro": Size(cpu=1, memory="1Gi"),
    "cpu.small": Size(cpu=1, memory="2Gi"),
    "cpu.medium": Size(cpu=2, memory="4Gi"),
    "cpu.large": Size(cpu=2, memory="8Gi"),
    "cpu.xlarge": Size(cpu=8, memory="32Gi"),
    "gpu.small": Size(cpu=8, gpu=1, memory="32Gi"),
    "gpu.medium": Size(cpu=16, gpu=2, memory="64Gi"),
    "gpu.large": Size(cpu=32, gpu=4, memory="128Gi"),
    "gpu.xlarge": Size(cpu=64, gpu=8, memory="256Gi"),
}


def known_sizes(config: Config) -> dict[str, Size]:
    return _GENERIC | config.sizes
