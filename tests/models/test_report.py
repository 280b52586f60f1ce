import html
import json
import re
import shutil
import subprocess
from statistics import NormalDist

import numpy as np
import pytest

import cropline_models
from cropline_models.calibration import Rule
from cropline_models.info import HeldOut
from cropline_models.training import train
from cropline_models.training.backbone import random_weights
from cropline_models.training.plan import Asked, make_plan
from cropline_models.training.report import render_report

MARKUP = "<b>rot & co"
PROBE = """<script>onload = () => { document.body.textContent = JSON.stringify({
  text: document.body.innerText,
  confusion: [...document.querySelectorAll("#confusion tbody tr")].map(
    row => [...row.cells].map(cell => cell.innerText)),
  pictures: [...document.images].map(image => image.naturalWidth),
  curve: document.querySelector("polyline").getBoundingClientRect().width,
  overflow: document.documentElement.scrollWidth > innerWidth,
}) }</script>"""


def test_the_report_shows_in_chromium(make_data, fruit, save, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    data = make_data({"good": {}, MARKUP: {"defect": "rot"}}, 10)
    save(data / "good" / "<i>misfiled.png", fruit("rot"))
    train(data, tmp_path / "m.onnx", backbone=random_weights(0))
    report = (tmp_path / "m.report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:)|url\(', report)
    page = tmp_path / "probed.html"
    page.write_text(report + PROBE)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [chromium, *options, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["confusion"] == [[MARKUP, "10", "0", "100.0%"], ["good", "1", "10", "90.9%"]]
    assert f"good taken for {MARKUP}\n<i>misfiled.png" in seen["text"]
    assert seen["pictures"] == [224]
    assert seen["curve"] > 200
    assert not seen["overflow"]


def test_field_case_5_the_report_shows_what_eight_views_cost(model_path, data):
    alarm_at = NormalDist(NormalDist().inv_cdf(0.02)).inv_cdf
    good = [[[alarm_at((rank + 0.5) / 2000)]] for rank in range(2000)]
    held_out = HeldOut(good=good, bad=[[[views[0][0] + 3]] for views in good])
    changes = {"held_out": held_out, "rule": Rule(8, max_good_lost=0.05)}
    info = cropline_models.load(model_path).info.model_copy(update=changes)
    plan = make_plan(data, Asked())
    report = render_report("m.onnx", info, plan, np.eye(3, dtype="f")[plan.labels])
    one, eight = (re.search(f"<tr><th>{views}</th>(.*?)</tr>", report)[1] for views in (1, 8))
    assert re.findall("<td>([0-9.]+)%", one)[0] == "2.0"
    uncalibrated, _, calibrated = map(float, re.findall("<td>([0-9.]+)%", eight))
    assert uncalibrated == 14.9
    assert 4 < calibrated <= 5
