"""Test accuracy against training pictures a class: the mean of three random draws."""

import tempfile
from pathlib import Path
from random import Random
from statistics import fmean

from commands import OPTIONS_BY_SET, cropline, data_folder, print_heads, print_row, train

COUNTS, DRAWS = (5, 20, 60), 3


def accuracy(folder: Path, count: int, seed: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted((folder / "train").iterdir()):
            (target := Path(scratch, "data", source.name)).mkdir(parents=True)
            pictures = sorted(source.rglob("*.jpg"))
            for path in Random(seed).sample(pictures, min(count, len(pictures))):
                (target / f"{path.parent.name}-{path.name}").symlink_to(path.resolve())
        model = Path(scratch, "m.onnx")
        train(Path(scratch, "data"), model, *OPTIONS_BY_SET[folder.name])
        return float(cropline("evaluate", model, folder / "test")["view_accuracy"])


def main() -> None:
    print_heads("Set", *(f"{count} a class" for count in COUNTS))
    for name in OPTIONS_BY_SET:
        folder = data_folder() / name
        means = (fmean(accuracy(folder, count, seed) for seed in range(DRAWS)) for count in COUNTS)
        print_row(name, *(f"{mean:.1%}" for mean in means))


if __name__ == "__main__":
    main()
