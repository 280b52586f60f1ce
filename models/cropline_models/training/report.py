"""The training report: one HTML file that needs nothing else."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from cropline_models.calibration import Calibration, OperatingPoint, Rule
from cropline_models.crop import to_square
from cropline_models.dataset import as_text
from cropline_models.info import ModelInfo
from cropline_models.pictures import read_picture
from cropline_models.training.chart import trade_chart
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats
from cropline_models.training.summary import aim, summarise

_BUDGETS = (0.01, 0.02, 0.05, 0.1)
_VIEW_COUNTS = (1, 2, 4, 8, 16)
_MAX_MISTAKES = 24
_THUMBNAIL_PX = 224
_AS_TRAINED = """Every figure comes from items that were left out of the fit that judged them. Good
lost and bad passed are averages over turned, mirrored and softened copies of each item."""
_AS_IMPORTED = "These figures hold only if the model was not trained on the pictures given here."


def render_report(name: str, info: ModelInfo, plan: Plan, logits: Floats) -> str:
    """`logits` are held out: pictures by classes."""
    title = escape(as_text(name))
    calibration = Calibration(info.held_out.good, info.held_out.bad)
    rule, result = info.rule, info.validation
    chart = ""
    if result.bad_passed is not None:
        curve = calibration.curve(rule.views, rule.k)
        chart = trade_chart(curve, result.good_lost, result.bad_passed)
    summary = "".join(f"<dt>{k}</dt><dd>{escape(v)}</dd>" for k, v in summarise(info).items())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: training report</title>
<style>{files(__package__).joinpath("report.css").read_text("utf-8")}</style>
<h1>{title}</h1>
<p>{_AS_IMPORTED if info.method == "imported" else _AS_TRAINED}</p>
<dl>{summary}</dl>
<h2>Good lost against bad passed</h2>
<p>Whole items, under the rule above. The dot is this model's threshold. Any other budget can be
set without training again. A star marks one that is finer than these items can show.</p>
<div class="row">{chart}
{_budget_table(calibration, rule, bool(chart))}</div>
<h2>Number of views</h2>
<p>Each view is another chance of a false alarm, so a threshold that suits one view loses good items
on a rig with many. cropline sets it for the rig's own number, aiming at {aim(rule)}.
Cells give good lost, then bad passed. Beyond the views that the items have, both are cautious.</p>
{_views_table(calibration, rule)}
<h2>Confusion matrix</h2>
<p>Single pictures. A row is their folder, and a column is their likeliest class.</p>
{_confusion_matrix(plan, logits)}
<h2>Worst mistakes</h2>
{_mistakes(plan, logits)}
</html>
"""


def _budget_table(calibration: Calibration, rule: Rule, knows_bad: bool) -> str:
    plain = Rule(rule.views, rule.k)
    rules = {f"--max-good-lost {p}": replace(plain, max_good_lost=p) for p in _BUDGETS}
    if knows_bad:
        rules = {"no budget": plain} | rules
        rules |= {f"--max-bad-passed {p}": replace(plain, max_bad_passed=p) for p in _BUDGETS}
    rows = []
    for setting, variant in rules.items():
        point = calibration.choose(variant)
        cells = f"{point.threshold:.3f}", *_rates(point)
        rows.append(_row(setting + " *" * point.extrapolated, cells))
    return html_table("budgets", ["Setting", "Threshold", "Good lost", "Bad passed"], rows)


def _views_table(calibration: Calibration, rule: Rule) -> str:
    single = calibration.choose(replace(rule, views=1, k=1)).threshold
    rows = []
    for views in sorted({*_VIEW_COUNTS, rule.views}):
        k = min(rule.k, views)
        chosen = calibration.choose(replace(rule, views=views, k=k))
        points = [*calibration.rates([0.5, single], views, k), chosen]
        rows.append(_row(str(views), [*map(_both_rates, points), f"{chosen.threshold:.3f}"]))
    heads = ["Views", "At 0.5", f"At one view's {single:.3f}", "Calibrated", "Its threshold"]
    return html_table("views", heads, rows)


def _both_rates(point: OperatingPoint) -> str:
    return " / ".join(_rates(point))


def _rates(point: OperatingPoint) -> list[str]:
    return ["unknown" if p is None else f"{p:.1%}" for p in (point.good_lost, point.bad_passed)]


def _confusion_matrix(plan: Plan, logits: Floats) -> str:
    counts = np.zeros((len(plan.classes),) * 2, int)
    np.add.at(counts, (plan.by_picture(plan.labels), logits.argmax(axis=1)), 1)
    rows = []
    for truth, (name, row) in enumerate(zip(plan.classes, counts, strict=True)):
        if not row.any():  # An imported model may know more classes than have pictures.
            continue
        cells = "".join(
            f'<td class="{"right" if guess == truth else "wrong"}">{n}</td>' if n else "<td>0</td>"
            for guess, n in enumerate(row)
        )
        rows.append(f"<tr><th>{escape(name)}</th>{cells}<td>{row[truth] / row.sum():.1%}</td></tr>")
    return html_table("confusion", ["", *plan.classes, "Right"], rows)


def _mistakes(plan: Plan, logits: Floats) -> str:
    labels, guesses, paths = plan.by_picture(plan.labels), logits.argmax(axis=1), plan.paths
    items = plan.by_picture(range(len(plan.items)))
    error = logits.max(axis=1) - logits[np.arange(len(labels)), labels]
    worst_by_item: dict[int, int] = {}
    for picture in np.argsort(-error)[: np.count_nonzero(labels != guesses)].tolist():
        worst_by_item.setdefault(int(items[picture]), picture)
    if not worst_by_item:
        return "<p>No held-out picture was mistaken.</p>"
    figures = []
    for index, picture in list(worst_by_item.items())[:_MAX_MISTAKES]:
        item, path = plan.items[index], paths[picture]
        name = as_text(path.name)
        shown = name if name == item.name else f"{item.name}/{name}"
        figures.append(
            f'<figure><img alt="" src="{_thumbnail(path)}"><figcaption><b>{escape(item.label)}</b>'
            f" taken for <b>{escape(plan.classes[guesses[picture]])}</b><br>"
            f"<small>{escape(shown)}</small></figcaption></figure>"
        )
    return (
        "<p>The surest wrong answers first, one picture an item. Look for pictures in the wrong "
        "folder. A clean side of a bad item also shows here, and does no harm.</p>"
        f'<div class="pictures">{"".join(figures)}</div>'
    )


def _thumbnail(path: Path) -> str:
    square = to_square(read_picture(path, _THUMBNAIL_PX), _THUMBNAIL_PX)
    _, jpeg = cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _row(head: str, cells: Iterable[str]) -> str:
    return f"<tr><th>{escape(head)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def html_table(name: str, heads: Sequence[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{escape(text)}</th>" for text in heads)
    return (
        f'<div class="table"><table id="{name}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
