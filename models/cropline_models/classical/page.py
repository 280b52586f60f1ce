"""A comparison as one HTML file that needs nothing else."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

from cropline_models.classical.chart import line_chart
from cropline_models.classical.classifiers import CLASSIFIERS
from cropline_models.classical.comparison import NETWORK, Row
from cropline_models.classical.metrics import ROC_RATES, roc
from cropline_models.classical.split import Split
from cropline_models.classical.summary import HEADS, cells, label
from cropline_models.training.report import html_table

_STYLES = ("training/report.css", "classical/page.css")
MARK = "<!doctype html><!-- cropline compare -->"
_HEAT_SPAN = 0.25


def render_page(
    title: str, rows: Sequence[Row], split: Split, summary: Mapping[str, str], notes: Sequence[str]
) -> str:
    style = "".join(files("cropline_models").joinpath(each).read_text("utf-8") for each in _STYLES)
    entries = [*summary.items(), *(("Note", note) for note in notes)]
    leaders = [row for row in rows if row.learning]
    legend = (f'<li class="line{i}">{escape(label(row))}</li>' for i, row in enumerate(leaders))
    lines = (_line(first, [f"<td>{c}</td>" for c in rest]) for first, *rest in map(cells, rows))
    return f"""{MARK}
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}: methods compared</title>
<style>{style}</style>
<h1>Methods compared</h1>
<p>Every method learnt from the training pictures alone, and is scored on single test pictures.
The best of many rows is partly lucky, so among close ones take the faster or the simpler.</p>
<dl>{"".join(f"<dt>{key}</dt><dd>{escape(text)}</dd>" for key, text in entries)}</dl>
<h2>ROC and learning curves</h2>
<p>The leading features, each with its best classifier. A learning curve that still climbs at its
end says that more pictures would help. Each of its points is one random draw of items.</p>
<ul>{"".join(legend)}</ul>
<div class="row">{_roc_chart(leaders, split)}{_learning_chart(leaders)}</div>
<h2>Accuracy of features by classifiers</h2>
{_grid([row for row in rows if row.features != NETWORK])}
<h2>Every row</h2>
<p>Time is that of one processor core of this machine, from a decoded picture to its class.</p>
{html_table("rows", HEADS, lines)}
</html>
"""


def _roc_chart(rows: Sequence[Row], split: Split) -> str:
    if rows[0].metrics.auc is None:
        return "<p>An ROC curve needs test pictures of two classes.</p>"
    curves = (roc(split.test_labels, row.scores, split.positives) for row in rows)
    lines = [[(0, 0), *zip(ROC_RATES, curve, strict=True)] for curve in curves]
    ticks = {rate: f"{rate:.0%}" for rate in (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)}
    return line_chart(lines, ticks, math.sqrt, 0, ("False alarms", "Sensitivity"))


def _learning_chart(rows: Sequence[Row]) -> str:
    if len(rows[0].learning) < 2:
        return "<p>A learning curve needs more items a class.</p>"
    worst = min(accuracy for row in rows for _, accuracy in row.learning)
    lowest = max(floor for floor in (0, 0.25, 0.5, 0.75) if floor <= worst)
    ticks: dict[float, str] = {count: str(count) for count, _ in rows[0].learning}
    titles = "Training items a class, at most", "Accuracy"
    return line_chart([row.learning for row in rows], ticks, math.log, lowest, titles)


def _grid(rows: Sequence[Row]) -> str:
    accuracies = {(row.features, row.classifier): row.metrics.accuracy for row in rows}
    classifiers = [name for name in CLASSIFIERS if (rows[0].features, name) in accuracies]

    def cell(accuracy: float) -> str:
        heat = max(0, 1 - (rows[0].metrics.accuracy - accuracy) / _HEAT_SPAN) ** 2
        return f'<td style="--heat: {heat:.2f}">{accuracy:.1%}</td>'

    lines = [
        _line(features, [cell(accuracies[features, name]) for name in classifiers])
        for features in dict.fromkeys(row.features for row in rows)
    ]
    return html_table("grid", ["", *classifiers], lines)


def _line(head: str, html_cells: Sequence[str]) -> str:
    return f"<tr><th>{head}</th>{''.join(html_cells)}</tr>"
