"""The large network whose view of each picture the backbone learns to copy."""

from pathlib import Path
from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file

from cropline_models.errors import InputError
from cropline_models.progress import Progress
from cropline_models.training.hub import DOWNLOAD_LIMIT_S, FILE_NAME, HubFile, HubUnreachable

TEACHER = HubFile(
    "timm/vit_small_patch14_dinov2.lvd142m",
    "4610ca143709d58a633b6397a74412c2c3842454",
    "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    "--teacher",
)
SIDE_PX, GRID_PX, WIDTH = 224, 16, 384


def load_teacher(choice: str | None, progress: Progress) -> tuple[Any, list[str]]:
    """What `--teacher` asks for: the hub's, a folder's, or `none`. Then any note for the user."""
    if choice == "none":
        return None, []
    if choice is None:
        progress("Fetching the teacher", 0, 1)
        try:
            file = TEACHER.fetch(DOWNLOAD_LIMIT_S)
        except HubUnreachable as error:
            return None, [f"Trained without the teacher, because {error}"]
        progress("Fetching the teacher", 1, 1)
    else:
        file = Path(choice, FILE_NAME) if Path(choice).is_dir() else Path(choice)
    network = timm.create_model("vit_small_patch14_dinov2", num_classes=0)
    try:
        network.load_state_dict(load_file(file))
    except (OSError, RuntimeError, SafetensorError):
        raise InputError(
            f"{file} does not hold the weights of DINOv2-small. {TEACHER.remedy}"
        ) from None
    network.set_input_size(SIDE_PX)
    return network.eval(), []
