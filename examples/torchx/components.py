"""TorchX components for the examples. Try `torchx run examples/torchx/components.py:digits --help`."""

import torchx.specs as specs
from torchx.components.dist import ddp

from trialyard_sdk.torchx.roles import SERVICE

IMAGE = "trialyard-examples:0.2.0"
TORCH_IMAGE = "trialyard-examples-torch:0.2.0"


def digits(lr: str = "0.01", epochs: int = 27, image: str = IMAGE, h: str = "cpu.nano") -> specs.AppDef:
    """Trains the digits network in one process.

    Args:
        lr: the learning rate, or ``${params.lr}`` as the trial of a TuningJob
        epochs: how many times to go through the data
        image: the image that holds the examples
        h: the named resource to run on
    """
    return specs.AppDef(
        name="digits",
        roles=[
            specs.Role(
                name="trainer",
                image=image,
                entrypoint="python",
                args=["-m", "examples.digits.train", f"--lr={lr}", f"--epochs={epochs}"],
                env={"OMP_NUM_THREADS": "1"},
                resource=specs.resource(h=h),
            )
        ],
    )


def metrics(interval: float = 5.0, image: str = IMAGE) -> specs.AppDef:
    """Prints the node's load and free memory for as long as the app's other roles run.

    Args:
        interval: seconds between two readings
        image: the image that holds the examples
    """
    return specs.AppDef(
        name="metrics",
        roles=[
            specs.Role(
                name="metrics",
                image=image,
                entrypoint="python",
                args=["-m", "examples.torchx.metrics", f"--interval={interval}"],
                resource=specs.Resource(cpu=0, gpu=0, memMB=64),
                metadata={SERVICE: True},
            )
        ],
    )


def ddp_with_metrics(
    j: str = "2x1", epochs: int = 10, image: str = TORCH_IMAGE, h: str = "cpu.micro", rdzv_port: int = 29500
) -> specs.AppDef:
    """Trains the spirals network with ``dist.ddp``, and runs ``metrics`` beside it.

    Args:
        j: ``{nodes}x{processes on each}``, or ``{least}:{most}x{processes}`` for an elastic group
        epochs: how many times to go through the data
        image: the image that holds the examples and PyTorch
        h: the named resource of each trainer
        rdzv_port: the port of the rendezvous on the first trainer
    """
    trainer = ddp(f"--epochs={epochs}", m="examples.pytorch.ddp", image=image, h=h, j=j, rdzv_port=rdzv_port)
    return specs.AppDef(name=trainer.name, roles=[*trainer.roles, *metrics(image=image).roles])
