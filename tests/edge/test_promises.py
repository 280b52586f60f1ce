"""What the core promises on every rig, under any mix of faults."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rigs
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.camera_agreement import CameraAgreement
from cropline_edge.core.photo_eye import Shadow
from cropline_edge.core.track import Sighting
from cropline_edge.core.tracker import Tracker
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.replay.player import Player
from cropline_edge.sim.faults import BELT_FAULTS, FIELD_FAULTS, STAND_FAULTS, Fault
from cropline_edge.station.any_green import AnyGreen
from cropline_hardware.units import MS, SECOND
from known_scenes import KnownModel, without_pixels
from rigs import NO_EYE, SET_SPEED, TWO_LANES

SEEDS = st.integers(0, 10_000)
GPS = {"travel.encoder": None, "travel.gps": {"port": "gps"}}
GREEN_ON_GREEN = {
    "travel.speed_km_h": 7,
    "model": {"path": "model.onnx", "view_ms": 2},
    "targets.mode": "green-on-green",
}


def examples(count):
    """Shrinking a failure would take hundreds of runs."""
    return settings(max_examples=count, phases=[Phase.generate])


def some_of(faults):
    return st.sets(st.sampled_from(faults)) | st.just(set(faults))


def kept_promises(folders, model, changes, **options):
    folder = folders.mktemp("run")
    run = rigs.recorded(folder, model, changes, **options)
    assert len({record["id"] for record in run.records}) == len(run.records)
    for record in (each for each in run.records if each.get("verdict") == "pass"):
        assert len(record["views"]) == run.plant.config.views_on(record["lane"])
        assert all(view["score"] is not None for view in record["views"])
    for valve in run.plant.config.ejector:
        times_ns = [each.at_ns for each in run.transitions if each.pin == valve.pin]
        for on_ns, off_ns in zip(times_ns[::2], times_ns[1::2], strict=True):
            assert off_ns - on_ns <= valve.max_on_ms * MS
    player = Player(folder / "001")
    assert [each.record["number"] for each in player.play()] == [r["number"] for r in run.records]
    assert player.difference is None
    return run


def assert_one_true_record_each(run):
    assert [run.summary[key] for key in ("misrouted", "unrecorded", "phantoms")] == [0, 0, 0]


@examples(10)
@given(SEEDS, some_of(BELT_FAULTS), st.sampled_from([{}, NO_EYE, TWO_LANES]), st.booleans())
def test_a_belt_leaves_true_records(tmp_path_factory, demo_model, seed, faults, finder, fast):
    changes = finder | {"belt.speed_mm_s": 700 if fast else 300}
    options = {"items": 25, "faults": faults, "seed": seed}
    assert_one_true_record_each(kept_promises(tmp_path_factory, demo_model, changes, **options))


@examples(6)
@given(SEEDS, some_of(BELT_FAULTS), st.sampled_from([{}, NO_EYE, SET_SPEED]))
def test_a_valve_at_its_limit_is_closed_and_its_fruit_is_not_vouched_for(
    tmp_path_factory, seed, faults, finder
):
    faults = faults - {Fault.SPEED_CHANGE} if finder is SET_SPEED else faults | {Fault.TOUCHING}
    changes = finder | {"ejector.0.max_on_ms": 320}
    with pytest.MonkeyPatch.context() as patch:
        options = {"items": 40, "faults": faults, "seed": seed}
        options["tamper"] = lambda simulation: without_pixels(simulation.plant, patch)
        run = kept_promises(tmp_path_factory, KnownModel(), changes, **options)
    assert (run.summary["unrecorded"], run.summary["phantoms"]) == (0, 0)
    assert all(claim.outlet in (run.landed[fruit], None) for fruit, claim in run.claims.items())
    if any(claim.outlet is None for claim in run.claims.values()):
        assert any("max_on_ms" in alarm for alarm in run.summary["alarms"])


@examples(4)
@given(SEEDS, some_of(STAND_FAULTS), st.booleans())
def test_a_stand_leaves_true_records(tmp_path_factory, demo_model, seed, faults, stop_early):
    changes = {"rig": "stand", "stand.stop_early": stop_early}
    run = kept_promises(tmp_path_factory, demo_model, changes, items=4, faults=faults, seed=seed)
    assert_one_true_record_each(run)
    assert run.summary["steps_with_guard_open"] == 0


@examples(4)
@given(SEEDS, some_of(FIELD_FAULTS), st.sampled_from([{}, GPS, GREEN_ON_GREEN]))
def test_a_sprayer_doses_nothing_twice_or_unknown(tmp_path_factory, seed, faults, changes):
    faults = faults if changes is GPS else faults - {Fault.SPEED_LOSS}
    model = cached_demo_model(field=True) if changes is GREEN_ON_GREEN else AnyGreen()
    options = {"items": 6, "faults": faults, "seed": seed}
    run = kept_promises(tmp_path_factory, model, {"rig": "sprayer"} | changes, **options)
    assert run.summary["sprayed_standing_s"] == 0
    assert run.summary["sprayed_twice_mm"] < (150 if changes is GPS else 20)  # Lag, at a reversal.
    unknown = [record for record in run.records if record.get("verdict") == "uninspected"]
    assert {record["outlet"] for record in unknown} <= {"end"}


@pytest.mark.parametrize(("length_mm", "found"), [(60, True), (25, False)], ids=["fruit", "glint"])
def test_two_frames_are_enough_to_find_a_fruit_but_not_a_glint(length_mm, found):
    tracker, thing = Tracker(rigs.config().items, 25, 400), [Sighting(0, length_mm)]
    for belt_mm, sightings in (200, thing), (250, []), (300, thing):
        seen, _ = tracker.sighted(sightings, belt_mm)
    assert bool(seen) == found


@pytest.mark.parametrize(
    "later",
    [
        [Sighting(0, 240, tail_cut=True), *[Sighting(80, 290, tail_cut=True)] * 2],
        [*[Sighting(0, 210)] * 3, *[Sighting(100, 290, head_cut=True)] * 2],
        [Sighting(60, 130, head_cut=True), *[Sighting(125, 290, head_cut=True)] * 2],
        [*[Sighting(0, 265)] * 3, *[Sighting(100, 290, head_cut=True)] * 2],
    ],
    ids=["first", "last", "entering", "glint"],
)
def test_a_long_row_keeps_a_fruit_that_some_frames_missed(later):
    tracker = Tracker(rigs.config().items, 25, 400)
    entering = [Sighting(0, mm, tail_cut=True) for mm in (100, 150, 200)]
    for n, sighting in enumerate(entering + later):
        tracker.sighted([sighting], 200 + 25 * n)
    assert [(track.head_mm, track.tail_mm) for track in tracker.tracks] == [(0, 290)]


def test_a_pair_keeps_its_first_fruit_though_that_shows_only_as_it_leaves():
    tracker = Tracker(rigs.config().items, 25, 400)
    for n, sighting in enumerate([*[Sighting(75, 150)] * 3, Sighting(5, 150, head_cut=True)]):
        tracker.sighted([sighting], 200 + 25 * n)
    assert [(track.head_mm, track.tail_mm) for track in tracker.tracks] == [(5, 150)]


def test_a_row_keeps_a_fruit_that_some_frames_missed_between_two_others():
    tracker = Tracker(rigs.config().items, 25, 400)
    frames = [[Sighting(0, 70), Sighting(140, 210)]] * 3 + [[Sighting(0, 210)]] * 2
    for n, sightings in enumerate(frames):
        tracker.sighted(sightings, 200 + 25 * n)
    spans = [(track.head_mm, track.tail_mm, track.double) for track in tracker.tracks]
    assert spans == [(0, 140, True), (140, 210, False)]


def test_a_glint_does_not_stretch_a_double_over_its_neighbour():
    tracker = Tracker(rigs.config().items, 10, 400)
    (first,), (second,) = (tracker.shadowed(Shadow(mm, mm + 70, False), 200) for mm in (0, 90))
    tracker.sighted([Sighting(0, 105)], 300)
    assert first.double and first.tail_mm == second.head_mm == 90


@pytest.mark.parametrize(("length_mm", "slip_share"), [(60, 1.0), (20, 0.5)], ids=["sun", "drip"])
def test_stray_things_over_an_empty_belt_do_not_add_up_to_a_wrong_speed(length_mm, slip_share):
    config, alarms = rigs.config(), Alarms()
    agreement = CameraAgreement(config.camera[0], 1, config, alarms)
    for belt_mm in range(0, 100_000, 20):
        since_mm = belt_mm % 5000
        head_mm = belt_mm - since_mm * (1 - slip_share)
        seen = [Sighting(head_mm, head_mm + length_mm)] * (since_mm < 120)
        agreement.check_pace(seen, belt_mm, belt_mm * SECOND // 300)
    assert not alarms.active
