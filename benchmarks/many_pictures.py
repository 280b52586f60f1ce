"""Training time and peak memory against the number of pictures, which are pieces of real leaves."""

import resource
import tempfile
from pathlib import Path
from random import Random

import cv2
from commands import data_folder, print_heads, print_row, train

COUNTS = 12_500, 50_000


def main() -> None:
    random = Random(0)
    paths = sorted((data_folder() / "bean-leaves/train").rglob("*.jpg"))
    sources = [(path.parent.name, cv2.imread(str(path))) for path in paths]
    print_heads("Pictures", "Training time", "Peak memory")
    with tempfile.TemporaryDirectory() as scratch:
        for start, count in zip((0, *COUNTS), COUNTS, strict=False):
            for number in range(start, count):
                label, picture = random.choice(sources)
                top, left = random.randrange(96), random.randrange(96)
                (folder := Path(scratch, "data", label)).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(
                    str(folder / f"{number}.jpg"), picture[top : top + 160, left : left + 160]
                )
            trained = train(Path(scratch, "data"), Path(scratch, "m.onnx"))
            peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
            print_row(count, f"{trained['seconds']:.0f} s", f"{peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
