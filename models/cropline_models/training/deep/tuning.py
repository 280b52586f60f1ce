"""Fine-tuning the backbone on the labels, and on the teacher's description of each place."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch.nn import functional

from cropline_models.crop import to_square
from cropline_models.pictures import Bgr, read_picture
from cropline_models.progress import Progress
from cropline_models.training.backbone import Weights, fold_weights
from cropline_models.training.deep import teacher as large
from cropline_models.training.deep.distort import random_frame, view_of
from cropline_models.training.trunk import IMAGENET_DEVIATION_BGR, IMAGENET_MEAN_BGR

# Views are zoomed in, so things look about as large in them as to the finished model.
_VIEW_PX, _SOURCE_PX = 160, 256
_BATCH = 16
_KEPT_STAGES = 4
_VIEWS_A_PICTURE, _MAX_VIEWS, _MIN_VIEWS_A_PICTURE = 120, 64_000, 3
_RATE, _DECAY, _WARM_UP_SHARE = 1.5e-3, 0.05, 0.08
_TEACHER_WEIGHT = 4.0
# A slow computer does less of each, so that the whole ends within a quarter of an hour.
_TEACHER_LIMIT_S, _LIMIT_S = 240, 690
_MAX_TAUGHT, _MAX_KEPT = 1200, 2500  # Pictures; each takes 0.2 MB.


def fine_tune(
    paths: Sequence[Path],
    labels: NDArray[np.intp],
    class_count: int,
    weights: Weights,
    teacher: Any,
    progress: Progress,
) -> tuple[Weights, float]:
    """The weights, and the share of the planned views that there was time for.

    A picture whose label is -1 is shown for the teacher's sake alone.
    """
    started_s = time.monotonic()
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"

    @lru_cache(_MAX_KEPT)
    def square(index: int) -> Bgr:
        return to_square(read_picture(paths[index], 2 * _SOURCE_PX), _SOURCE_PX)

    taught = random.permutation(len(paths))[: _MAX_TAUGHT if teacher else 0].tolist()
    lessons = _lessons(teacher, taught, square, device, progress)
    network = timm.create_model(weights.architecture.timm_name)
    tensors = {name: torch.tensor(value) for name, value in weights.unfolded.items()}
    network.load_state_dict(
        {k: v for k, v in tensors.items() if "classifier" not in k}, strict=False
    )
    network.to(device, memory_format=torch.channels_last)
    last = weights.architecture.blocks[-1]
    stages = [network.conv_stem, network.bn1, *network.blocks[: int(last.name.split(".")[1]) + 1]]
    # The first stages see only edges and colours, and would take half of the time.
    kept = _KEPT_STAGES if tensors else 0
    early, late = torch.nn.Sequential(*stages[:kept]).eval(), torch.nn.Sequential(*stages[kept:])
    head = torch.nn.Linear(2 * last.outputs, class_count)
    echo = torch.nn.Conv2d(last.outputs, large.WIDTH, 1)
    torch.nn.init.zeros_(head.weight)
    parts = torch.nn.ModuleList([late, head, echo]).to(device)
    optimiser = torch.optim.AdamW(parts.parameters(), _RATE, weight_decay=_DECAY, fused=True)

    batches, tuning_from_s = _batches(labels, list(lessons), random), time.monotonic()
    allowed_s = _LIMIT_S * max(1, len(batches) * _BATCH / _MAX_VIEWS) - (tuning_from_s - started_s)
    for step, batch in enumerate(batches):
        if (done := max(step / len(batches), (time.monotonic() - tuning_from_s) / allowed_s)) >= 1:
            break
        rate = _RATE * min((done + 1e-3) / _WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)
        optimiser.param_groups[0]["lr"] = rate
        frames = np.array([random_frame(random) for _ in batch])
        views = [
            view_of(square(i), f, _VIEW_PX, random) for i, f in zip(batch, frames, strict=True)
        ]
        with torch.no_grad():
            edges = early(_as_input(views, device))
        maps = late(edges)
        pooled = torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 4], dim=1)
        logits = head(functional.dropout(pooled, 0.1))
        wanted = torch.tensor(labels[batch], device=device)
        loss = functional.cross_entropy(
            logits, wanted, ignore_index=-1, reduction="sum", label_smoothing=0.1
        ) / len(batch)
        if known := [place for place, index in enumerate(batch) if index in lessons]:
            told = torch.stack([lessons[batch[place]] for place in known]).to(device)
            loss += _TEACHER_WEIGHT * _disagreement(echo(maps[known]), told, frames[known])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        progress("Fine-tuning", 1 + int(done * len(batches)), len(batches))
    tuned = {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
    return fold_weights(weights.source, weights.architecture, tuned), (step + 1) / len(batches)


def _batches(
    labels: NDArray[np.intp], taught: list[int], random: np.random.Generator
) -> list[list[int]]:
    """A rare class is shown more often, and a picture without a label half as often."""
    views = max(min(_VIEWS_A_PICTURE * len(labels), _MAX_VIEWS), _MIN_VIEWS_A_PICTURE * len(labels))
    odds = np.bincount(labels + 1)[labels + 1] ** -0.5
    odds[labels < 0] = 0.5 * odds[labels >= 0].mean() * np.isin(np.flatnonzero(labels < 0), taught)
    drawn = random.choice(len(labels), (-(-views // _BATCH), _BATCH), p=odds / odds.sum())
    return list(drawn.tolist())


def _lessons(
    teacher: Any, taught: list[int], square: Callable[[int], Bgr], device: Any, progress: Progress
) -> dict[int, Any]:
    """The teacher's map of each picture, less what all places share."""
    if not taught:
        return {}
    maps = torch.empty((len(taught), large.WIDTH, large.GRID_PX, large.GRID_PX), dtype=torch.half)
    total, teacher = torch.zeros(large.WIDTH), teacher.to(device)
    until_s = time.monotonic() + _TEACHER_LIMIT_S
    with torch.no_grad():
        for start in range(0, len(taught), 8):
            if time.monotonic() > until_s:
                taught, maps = taught[:start], maps[:start]
                break
            pictures = [to_square(square(i), large.SIDE_PX) for i in taught[start : start + 8]]
            tokens = teacher.forward_features(_as_input(pictures, device))[:, 1:].cpu()
            maps[start : start + 8] = tokens.mT.unflatten(2, maps.shape[2:])
            total += tokens.mean(1).sum(0)
            progress("Asking the teacher", start + len(pictures), len(taught))
    maps -= (total / len(taught)).half()[:, None, None]
    return dict(zip(taught, maps, strict=True))


def _disagreement(echoed: Any, told: Any, frames: NDArray[np.float64]) -> Any:
    """The teacher saw each picture once, so its map is turned and cut as the view was."""
    turns = torch.tensor(frames, dtype=torch.float32, device=echoed.device)
    grid = functional.affine_grid(turns, list(echoed.shape), align_corners=False)
    seen = functional.grid_sample(
        told.float(), grid, padding_mode="reflection", align_corners=False
    )
    return (1 - functional.cosine_similarity(echoed, seen)).mean()


def _as_input(pictures: list[Bgr], device: Any) -> Any:
    rgb = torch.from_numpy(np.stack(pictures)).to(device).flip(3).permute(0, 3, 1, 2).float()
    mean, deviation = (
        torch.from_numpy(bgr).flip(1).to(device)
        for bgr in (IMAGENET_MEAN_BGR, IMAGENET_DEVIATION_BGR)
    )
    return rgb.sub_(mean).div_(deviation)
