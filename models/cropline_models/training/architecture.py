"""The layers of both MobileNetV3s up to stride 16, under timm's names."""

from collections.abc import Iterator
from dataclasses import dataclass

from cropline_models.training.hub import HubFile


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


@dataclass(frozen=True)
class Architecture:
    timm_name: str
    pretrained: HubFile
    blocks: tuple[Block, ...]

    @property
    def layers(self) -> Iterator[Layer]:
        yield STEM
        for block in self.blocks:
            yield from block.layers.values()


SMALL = Architecture(
    "mobilenetv3_small_100",
    HubFile(
        "timm/mobilenetv3_small_100.lamb_in1k",
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        "--backbone",
    ),
    (
        Block("blocks.0.0", 16, 16, 8, 16, 3, 2, "Relu"),
        Block("blocks.1.0", 16, 72, 0, 24, 3, 2, "Relu"),
        Block("blocks.1.1", 24, 88, 0, 24, 3, 1, "Relu"),
        Block("blocks.2.0", 24, 96, 24, 40, 5, 2, "HardSwish"),
        Block("blocks.2.1", 40, 240, 64, 40, 5, 1, "HardSwish"),
        Block("blocks.2.2", 40, 240, 64, 40, 5, 1, "HardSwish"),
        Block("blocks.3.0", 40, 120, 32, 48, 5, 1, "HardSwish"),
        Block("blocks.3.1", 48, 144, 40, 48, 5, 1, "HardSwish"),
    ),
)
LARGE = Architecture(
    "mobilenetv3_large_100",
    HubFile(
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        "--backbone",
    ),
    (
        Block("blocks.0.0", 16, 16, 0, 16, 3, 1, "Relu"),
        Block("blocks.1.0", 16, 64, 0, 24, 3, 2, "Relu"),
        Block("blocks.1.1", 24, 72, 0, 24, 3, 1, "Relu"),
        Block("blocks.2.0", 24, 72, 24, 40, 5, 2, "Relu"),
        Block("blocks.2.1", 40, 120, 32, 40, 5, 1, "Relu"),
        Block("blocks.2.2", 40, 120, 32, 40, 5, 1, "Relu"),
        Block("blocks.3.0", 40, 240, 0, 80, 3, 2, "HardSwish"),
        Block("blocks.3.1", 80, 200, 0, 80, 3, 1, "HardSwish"),
        Block("blocks.3.2", 80, 184, 0, 80, 3, 1, "HardSwish"),
        Block("blocks.3.3", 80, 184, 0, 80, 3, 1, "HardSwish"),
        Block("blocks.4.0", 80, 480, 120, 112, 3, 1, "HardSwish"),
        Block("blocks.4.1", 112, 672, 168, 112, 3, 1, "HardSwish"),
    ),
)
