"""The classical methods: time a feature, CLBP's accuracy, the fruit paper's ranking, and `compare`.

$CROPLINE_DATA names the folder of picture sets, each with `train` and `test`. The backbone comes
from $CROPLINE_BACKBONE if that is set, and otherwise from the model hub.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from cropline_models.classical.classifiers import fit
from cropline_models.classical.examples import examples_of
from cropline_models.classical.extraction import Preparation
from cropline_models.classical.features import FEATURES, SPACES, compute
from cropline_models.classical.graphs import score, start
from cropline_models.classical.sample import Sample
from cropline_models.classical.split import Split, read_split
from cropline_models.classical.survey import choose_preparation, columns, survey
from cropline_models.pictures import list_pictures, read_picture
from cropline_models.progress import quiet

GROUP_BY_SET = {
    "lemons": None,
    "tomatoes": r"tomato\d+",
    "bean-leaves": None,
    "citrus-leaves": None,
    "weeds": None,
}
RANKED = ("gch", "ccv", "bic", "lbp", "clbp", "unser", "isadh")
CLASSIFIERS = ("svm", "knn")
PICTURES_A_CLASS, DRAWS = 60, 5


def print_table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    heads = list(heads)
    print(f"\n| {' | '.join(heads)} |\n|---|{'---:|' * (len(heads) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def median_ms(work, inputs) -> float:
    spent_s = []
    for each in inputs:
        started_s = time.thread_time()
        work(each)
        spent_s.append(time.thread_time() - started_s)
    return 1000 * float(np.median(spent_s))


def time_features(data: Path) -> None:
    """All pictures are 256 by 256. A field picture and noise fill all of it."""
    leaves, field = (
        [read_picture(path) for path in list_pictures(data / name / "train/healthy")[:30]]
        for name in ("citrus-leaves", "bean-leaves")
    )
    noise = np.random.default_rng(0).integers(0, 256, (30, 256, 256, 3), np.uint8)
    kinds: list[list[Sample]] = [list(map(Preparation(), leaves))]
    kinds += [list(map(Preparation("whole"), pictures)) for pictures in (field, noise)]
    rows = [["the item's outline", f"{median_ms(Preparation(), leaves):.1f}", "", ""]]
    for name in FEATURES:
        spent = [median_ms(lambda sample, name=name: compute(name, sample), each) for each in kinds]
        rows.append([name, *(f"{ms:.1f}" for ms in spent)])
    print_table(["ms", "Citrus leaf", "Field picture", "Noise"], rows)


def accuracies(split: Split, preparation: Preparation) -> tuple[float, np.ndarray]:
    """That of CLBP in HSV on all pictures, and features by spaces by classifiers on a few."""
    plan, names = split.plan, [f"{name}-{space}" for name, space in product(RANKED, SPACES)]
    found = survey(plan.paths + split.test_paths, names, preparation)
    labels = plan.by_picture(plan.labels)

    def accuracy(name: str, classifier: str, chosen: np.ndarray) -> float:
        train, test = np.split(found.rows[name], [len(labels)])
        graph = fit(classifier, examples_of(plan, train, columns([name])).take(chosen))
        guesses = score(start(graph), test).argmax(axis=1)
        return float(np.mean(guesses == split.test_labels))

    random = np.random.default_rng(0)
    members = [np.flatnonzero(labels == label) for label in range(len(plan.classes))]
    draws = [
        np.concatenate([random.permutation(each)[:PICTURES_A_CLASS] for each in members])
        for _ in range(DRAWS)
    ]
    few = [accuracy(*each) for each in product(names, CLASSIFIERS, draws)]
    table = np.reshape(few, (len(RANKED), len(SPACES), len(CLASSIFIERS), DRAWS)).mean(axis=3)
    return accuracy("clbp-hsv", "svm", np.arange(len(labels))), table


def rank(data: Path) -> None:
    full, tables = [], []
    for name, group_by in GROUP_BY_SET.items():
        split = read_split(data / name / "train", data / name / "test", (), group_by, quiet)
        preparation = choose_preparation(split.plan.paths, "auto", ())
        accuracy, table = accuracies(split, preparation)
        full.append([name, preparation.mask, f"{accuracy:.1%}"])
        tables.append(table)
    print_table(["Set", "Mask", "CLBP in HSV with an SVM"], full)

    by_set = np.array([*tables, np.mean(tables, axis=0)])
    rows = [
        [name.upper(), *(f"{rgb:.1%} / {hsv:.1%}" for rgb, hsv in by_set[:, place, :, 0])]
        for place, name in enumerate(RANKED)
    ]
    gains = {
        "HSV over RGB, points": (by_set[:, :, 1, 0] - by_set[:, :, 0, 0]).mean(axis=1),
        "SVM over k-NN, points": (by_set[..., 0] - by_set[..., 1]).mean(axis=(1, 2)),
    }
    rows += [[name, *(f"{100 * gain:+.1f}" for gain in each)] for name, each in gains.items()]
    print_table([f"SVM, {PICTURES_A_CLASS} a class, RGB / HSV", *GROUP_BY_SET, "Mean"], rows)


def time_comparison(folder: Path) -> None:
    backbone = os.environ.get("CROPLINE_BACKBONE")
    command = [Path(sys.executable).with_name("cropline"), "compare", folder / "train"]
    command += [folder / "test", "--json", *(["--backbone", backbone] if backbone else [])]
    with tempfile.TemporaryDirectory() as scratch:
        started_s = time.perf_counter()
        lines = subprocess.check_output([*command, "-o", Path(scratch, "page.html")]).splitlines()
        spent_s = time.perf_counter() - started_s
    print(f"\n{folder.name}: {len(lines)} rows in {spent_s:.0f} s on {os.cpu_count()} cores")


def main() -> None:
    if not (data := os.environ.get("CROPLINE_DATA")):
        sys.exit(f"Set CROPLINE_DATA to a folder that holds {', '.join(GROUP_BY_SET)}.")
    cv2.setNumThreads(1)
    time_features(Path(data))
    rank(Path(data))
    time_comparison(Path(data, "citrus-leaves"))


if __name__ == "__main__":
    main()
