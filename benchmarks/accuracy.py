"""Accuracy, training time and whole-item errors on real pictures, through the installed command.

Usage: accuracy.py [--deep] [SET...]
"""

import sys

from commands import MODELS, OPTIONS_BY_SET, cropline, data_folder, print_heads, print_row, train


def main() -> None:
    deep = ["--deep"] * ("--deep" in sys.argv)
    print_heads(
        "Set",
        "Training time",
        "Test accuracy a picture",
        "Good items lost",
        "Bad items passed",
        "Foreign",
        "Item AUROC",
    )
    for name in [name for name in sys.argv[1:] if name != "--deep"] or OPTIONS_BY_SET:
        folder, model = (
            data_folder() / name,
            MODELS / ("deep" if deep else "quick") / f"{name}.onnx",
        )
        trained = train(folder / "train", model, *OPTIONS_BY_SET[name], *deep)
        tested = cropline("evaluate", model, folder / "test")
        good, bad = tested["good_items"], tested["bad_items"]
        print_row(
            name,
            f"{trained['seconds']:.0f} s",
            f"{tested['view_accuracy']:.1%}",
            f"{round(tested['good_lost'] * good)} of {good}",
            f"{round(tested['bad_passed'] * bad)} of {bad}",
            tested["foreign"],
            f"{tested['auroc']:.3f}",
        )


if __name__ == "__main__":
    main()
