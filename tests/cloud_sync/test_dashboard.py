"""The pages in real Chromium, in front of a station."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import rigs
from brokers import publish
from fleets import BenchStation, Server, batch, records, send_samples
from waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture
def page():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


def test_an_operator_on_a_phone(page, tmp_path, started, weak, fruit, cropline):
    server = started(Server(tmp_path / "server"))
    mqtt = json.loads(cropline("enrol", "line-1", "--data", server.folder, "--json").stdout)
    mqtt |= {"random_share": 1.0, "samples_mb_per_hour": 1000}
    station = started(BenchStation(tmp_path / "station", weak, mqtt))
    send_samples(station, server, fruit, 140)
    station.line.alarms.set("camera:top", f"camera {MARKUP} is dark")
    publish(server.broker, f"cropline/{MARKUP}/items", batch(records(2)))
    surprises, requests = [], []
    page.on("pageerror", surprises.append)
    page.on("dialog", surprises.append)
    page.on("request", lambda request: requests.append(request.url))

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    def settled():
        page.wait_for_function("window.did_handshake")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.goto(server.url)
    page.get_by_label("Access token").fill("a guess")
    button("Log in").click()
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    page.get_by_label("Access token").fill(server.token)
    button("Log in").click()
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator(".line").first).to_contain_text(f"camera {MARKUP} is dark")
    settled()

    page.get_by_role("heading", name="line-1").click()
    expect(page.locator(".chart canvas")).to_have_count(3)
    settled()
    page.wait_for_function("document.querySelector('.samples img').naturalWidth > 100")
    button("Pause").click()
    expect(button("Resume")).to_be_visible()
    wait_for(lambda: station.line.paused)
    button("Resume").click()
    page.get_by_label("New lot").fill(MARKUP)
    button("Start lot").click()
    expect(page.locator("[data-label=lot] b")).to_have_text(MARKUP)
    button("top").click()
    expect(page.get_by_alt_text("Live picture")).to_be_visible()
    usual = station.rule.threshold
    page.get_by_role("slider").click(position={"x": 2, "y": 14})
    button("Apply").click()
    wait_for(lambda: station.rule.threshold < usual)
    button("Reset").click()
    wait_for(lambda: station.rule.threshold == usual)
    settled()

    page.get_by_role("link", name="Models").click()
    settled()
    button("Retrain").click()
    expect(page.get_by_text("Too few labels")).to_be_visible()

    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_text("140 waiting")).to_be_visible()
    settled()
    shown = page.locator("[data-sample]")

    def press(key):
        before = shown.get_attribute("data-sample")
        page.keyboard.press(key)
        expect(shown).not_to_have_attribute("data-sample", before)
        return server.get("crops")[0]["labels"]

    assert press("1") == press("s") == {"good": 1}
    page.keyboard.press("n")
    page.get_by_label("Name of the disease").fill(MARKUP)
    assert press("Enter") == {"good": 1, MARKUP: 1}
    expect(button(MARKUP)).to_be_visible()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert press("u") == {"good": 1}
    assert press("u") == {}
    settled()

    server.label_all(fruit.truth)
    page.get_by_role("link", name="Models").click()
    settled()
    button("Retrain").click()
    button("Approve and roll out").click(timeout=120_000)
    expect(page.locator(".model")).to_contain_text("shadow")
    station.sort_until(lambda: station.rule.model_sha256 != weak.sha256, fruit)
    expect(page.locator(".model .chip").first).to_have_text("live")
    settled()
    page.screenshot(path=tmp_path / "models.png")
    button("Roll back").click()
    wait_for(lambda: station.rule.model_sha256 == weak.sha256)

    assert surprises == []
    assert [url for url in requests if not url.startswith((server.url, "data:"))] == []
    button("Log out").click()
    page.goto(f"{server.url}/models")
    expect(page).to_have_url(re.compile("/login$"))


def test_a_sprayers_map_is_drawn_without_online_tiles(page, tmp_path, started, cropline):
    server = started(Server(tmp_path / "server"))
    config = rigs.write_config(tmp_path, {"rig": "sprayer", "travel.gps": {"port": "gps"}})
    options = "--items", 60, "--fault", "camera-black", "--broker", server.broker, "--json"
    summary = json.loads(cropline("simulate", config, *options).stdout)
    server.station("sprayer-1-sim", items=summary["records"])
    drawn = server.get("stations/sprayer-1-sim/map.geojson")
    assert drawn["georeferenced"] and drawn["totals"]["litres"] == summary["litres"]
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    page.get_by_label("Access token").fill(server.token)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("heading", name="sprayer-1-sim").click()
    for what in "covered", "sprayed", "uninspected":
        expect(page.locator(f".map [data-is={what}]")).to_be_visible()
    expect(page.get_by_text("m² sprayed")).to_contain_text(f"{summary['sprayed_m2']:.1f}"[:2])
    assert all(url.startswith((server.url, "data:")) for url in requests)


RECIPE = """format = 1
grades.first = { sells = true, outlet = "end" }
grades.waste = { sells = false, outlet = "reject" }
rule = [
    { name = "diseased", grade = "waste", when.verdict = "reject" },
    { name = "sound", grade = "first" },
]
"""


def test_a_lot_from_its_start_to_its_printed_report(page, tmp_path, started, weak, fruit, cropline):
    server = started(Server(tmp_path / "server"))
    mqtt = json.loads(cropline("enrol", "line-1", "--data", server.folder, "--json").stdout)
    (tmp_path / "apples.toml").write_text(RECIPE)
    changes = {"station.recipes_dir": str(tmp_path)}
    station = started(BenchStation(tmp_path / "station", weak, mqtt, changes=changes))
    surprises = []
    page.on("pageerror", surprises.append)
    page.on("dialog", surprises.append)
    page.goto(server.url)
    page.get_by_label("Access token").fill(server.token)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("heading", name="line-1").click()
    page.wait_for_function("window.did_handshake")
    page.get_by_label("New recipe").select_option(label="apples")
    page.get_by_label("Use recipe").click()
    for kind, name in ("lot", MARKUP), ("shift", "early"):
        page.get_by_label(f"New {kind}").fill(name)
        page.get_by_label(f"Start {kind}").click()
    expect(page.locator("[data-label] b")).to_have_text([MARKUP, "early", "apples"])
    wait_for(lambda: station.rule.labels[:3] == (MARKUP, "early", "apples"))
    wasted = [station.sort(next(fruit))["grade"] for _ in range(30)].count("waste")
    expect(page.locator(".pack-out .figures")).to_contain_text(f"{1 - wasted / 30:.1%}packed30")
    page.get_by_title("Show this item").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("rule(sound|diseased)"))
    page.get_by_role("button", name="Close").click()
    page.get_by_label("End lot").click()
    expect(page.get_by_role("heading", name="Pack-out of shift early")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    def complete(report):
        return report["running_s"] > 0 and len(report["rejects"][0]["pictures"]) == min(wasted, 4)

    served = server.until("report", complete, lot=MARKUP)
    for folder in server.folder, station.folder:
        found = json.loads(cropline("report", folder, "--lot", MARKUP, "--json").stdout)
        assert found["grades"] == served["grades"]
    server.ask("GET", "/api/report?lots=A", 422)
    server.ask("GET", "/api/report?lot=A", 404)
    server.ask("GET", "/report?zone=../x", 422)

    page.get_by_role("link", name="Reports").click()
    page.wait_for_function("window.did_handshake")
    expect(page.locator("[data-list=shift]")).to_contain_text("early")
    page.get_by_label("Find a lot").fill("ONERROR")
    expect(page.locator("[data-list=shift]")).to_contain_text("None here")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", name=f"Lot {MARKUP}")).to_be_visible()
    page.wait_for_function("document.querySelector('.pictures img').naturalWidth > 100")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert f'"waste","","diseased","rot",{wasted},' in download.value.path().read_text()
    page.emulate_media(media="print")
    expect(page.get_by_role("button", name="Print")).to_be_hidden()
    assert page.pdf().count(b"/Type /Page\n") == 1
    assert surprises == []
