"""The layers of MobileNetV3-small, under timm's names."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """A convolution and the batch normalisation after it, if any; without one it has a bias."""

    name: str
    shape: tuple[int, int, int, int]
    norm: str | None = None
    stride: int = 1
    depthwise: bool = False


@dataclass(frozen=True)
class Block:
    """An inverted residual block. Sizes are numbers of channels."""

    name: str
    inputs: int
    expanded: int
    squeezed: int
    outputs: int
    kernel_px: int
    stride: int
    activation: str

    @property
    def layers(self) -> dict[str, Layer]:
        """The block's layers by role, in the order in which they run."""
        name, wide, kernel = self.name, self.expanded, self.kernel_px
        expands = wide != self.inputs
        norms = (f"{name}.bn{number}" for number in (1, 2, 3))
        layers = {}
        if expands:
            layers["expand"] = Layer(f"{name}.conv_pw", (wide, self.inputs, 1, 1), next(norms))
        layers["filter"] = Layer(
            f"{name}.conv_dw", (wide, 1, kernel, kernel), next(norms), self.stride, depthwise=True
        )
        if self.squeezed:
            layers["squeeze"] = Layer(f"{name}.se.conv_reduce", (self.squeezed, wide, 1, 1))
            layers["excite"] = Layer(f"{name}.se.conv_expand", (wide, self.squeezed, 1, 1))
        project = f"{name}.conv_pwl" if expands else f"{name}.conv_pw"
        layers["project"] = Layer(project, (self.outputs, wide, 1, 1), next(norms))
        return layers


STEM = Layer("conv_stem", (16, 3, 3, 3), "bn1", stride=2)
BLOCKS = (
    Block("blocks.0.0", 16, 16, 8, 16, 3, 2, "Relu"),
    Block("blocks.1.0", 16, 72, 0, 24, 3, 2, "Relu"),
    Block("blocks.1.1", 24, 88, 0, 24, 3, 1, "Relu"),
    Block("blocks.2.0", 24, 96, 24, 40, 5, 2, "HardSwish"),
    Block("blocks.2.1", 40, 240, 64, 40, 5, 1, "HardSwish"),
    Block("blocks.2.2", 40, 240, 64, 40, 5, 1, "HardSwish"),
    Block("blocks.3.0", 40, 120, 32, 48, 5, 1, "HardSwish"),
    Block("blocks.3.1", 48, 144, 40, 48, 5, 1, "HardSwish"),
)
# Only the deep recipe goes on to stride 32.
LATE_BLOCKS = (
    Block("blocks.4.0", 48, 288, 72, 96, 5, 2, "HardSwish"),
    Block("blocks.4.1", 96, 576, 144, 96, 5, 1, "HardSwish"),
    Block("blocks.4.2", 96, 576, 144, 96, 5, 1, "HardSwish"),
)
LAST = Layer("blocks.5.0.conv", (576, 96, 1, 1), "blocks.5.0.bn1")
MAP_BY_BLOCK = {"blocks.0.0": "stride4", "blocks.1.1": "stride8", "blocks.3.1": "stride16"}


def all_layers() -> Iterator[Layer]:
    yield STEM
    for block in BLOCKS + LATE_BLOCKS:
        yield from block.layers.values()
    yield LAST
