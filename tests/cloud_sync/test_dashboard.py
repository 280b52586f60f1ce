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
    page.get_by_label("Lot").fill(MARKUP)
    button("Set lot").click()
    expect(page.get_by_text(f"lot {MARKUP}")).to_be_visible()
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
