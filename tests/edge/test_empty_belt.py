"""Over an empty belt with a photo-eye, the cameras skip frames. Nothing else may change."""

import itertools

import pytest

import rigs

SPARSE = {"items": 4, "items_per_s": 0.2}


def filmed(shown_s):
    return rigs.refilmed(lambda bgr, at_s: shown_s.append(at_s) or bgr)


@pytest.mark.parametrize(("changes", "steps"), [({}, {1, 3}), (rigs.NO_EYE, {1})])
def test_frames_are_skipped_only_where_an_eye_gives_notice(tmp_path, demo_model, changes, steps):
    shown_s, changes = [], changes | {"camera": rigs.table()["camera"][:1]}
    run = rigs.simulate(tmp_path, demo_model, changes, tamper=filmed(shown_s), **SPARSE)
    assert {round(30 * (b - a)) for a, b in itertools.pairwise(shown_s) if a > 1} == steps
    assert [run.summary[key] for key in ("items", "uninspected", "misrouted")] == [4, 0, 0]


def test_the_cameras_still_find_what_a_dead_eye_misses(tmp_path, demo_model):
    def blind(simulation):
        wires = simulation.plant.wires()
        wires.eye_edges_mm.clear()
        simulation.plant.wires = lambda: wires

    run = rigs.simulate(tmp_path, demo_model, tamper=blind, **SPARSE)
    assert [(r["found_by"], r["reason"]) for r in run.records] == [("camera", None)] * 4


def test_a_camera_that_fails_over_an_empty_belt_stops_the_feed_as_soon(tmp_path, demo_model):
    dies = rigs.refilmed(lambda bgr, at_s: bgr * (at_s < 1.5))
    run = rigs.simulate(tmp_path, demo_model, tamper=dies, items=1, items_per_s=0.2)
    _, stopped = (each for each in run.transitions if each.pin == run.plant.config.line_ok.pin)
    assert 1.8e9 < stopped.at_ns < 2.1e9


def test_an_eye_within_the_picture_costs_no_view_when_the_belt_starts(tmp_path, demo_model):
    def stop_before_each(simulation):
        belt = simulation.plant.belt
        for fruit in simulation.plant.fruit:
            belt.stop(belt.s_at(fruit.middle_mm - fruit.length_mm / 2 + 97), 0.65)

    camera = rigs.table()["camera"][0] | {"views": 4, "fps": 60, "size_px": [320, 240]}
    changes = {"camera": [camera], "photo_eye.0.position_mm": 250, "model.view_ms": 5}
    changes |= {"belt.speed_mm_s": 750, "ejector.0.position_mm": 800}
    run = rigs.simulate(tmp_path, demo_model, changes, tamper=stop_before_each, **SPARSE)
    assert {view.get("problem") for record in run.records for view in record["views"]} == {None}
