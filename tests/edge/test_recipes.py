"""Grade rules, what is refused, and recipes on a simulated line."""

import json
import re
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rigs
from cropline_edge.config.load import parse_config
from cropline_edge.config.recipe import RecipeFile
from cropline_edge.config.recipe_reach import unreachable_rules
from cropline_edge.config.template import example_recipes, template
from cropline_edge.core.grades import Facts, Scheme
from cropline_edge.core.item import Rule
from cropline_edge.fleet.control_client import ask
from cropline_edge.fleet.recipes import read_recipe
from cropline_edge.journal.store import Journal
from cropline_edge.replay.regrading import facts_in, regrade
from cropline_edge.station import rules as rules_module
from cropline_edge.station.preflight import check_recipe, check_recipes
from cropline_edge.station.rules import rules_by_lane
from cropline_models.errors import InputError
from recipes import (
    GOOD,
    GRADED,
    ROT,
    SCAB,
    STONE,
    FirstView,
    finished,
    grade,
    rule,
    write_recipe,
)

LINE = rigs.MEASURING | rigs.outlets("bags", "trays")
CONFIG = rigs.config(LINE)
RED, PALE = {"diameter_mm": 70, "red_share": 0.5}, {"diameter_mm": 70, "red_share": 0.49}


def scheme_of(table):
    return Scheme(RecipeFile.model_validate({"format": 1} | table))


def record_of(predictions, figures, table=GRADED, doubt=None):
    its_rule = Rule(0.5, 1, "", None, FirstView(), scheme_of(table))
    return finished(CONFIG, its_rule, predictions, figures, doubt=doubt).record


@pytest.mark.parametrize(
    ("views", "figures", "expected"),
    [
        ([GOOD, GOOD], RED, ("first", "small", "red", "end", None)),
        ([GOOD, GOOD], RED | {"diameter_mm": 75}, ("first", "large", "red", "trays", None)),
        ([GOOD, GOOD], PALE, ("second", "small", "sound", "bags", None)),
        ([GOOD, GOOD], {"diameter_mm": 59.9}, ("juice", None, "undersize", "reject", None)),
        ([GOOD, SCAB], RED, ("second", "small", "light scab", "bags", None)),
        ([GOOD, ROT], RED, ("reject", "small", "verdict", "reject", None)),
        ([None, SCAB], RED, ("reject", None, "missing:diameter_mm", "reject", None)),
        ([GOOD, None], RED, ("uninspected", None, "verdict", "reject", "no-frame")),
        ([GOOD, STONE], RED, ("uninspected", None, "verdict", "reject", "foreign")),
        (
            [GOOD, GOOD],
            {"diameter_mm": 70, "red_share": float("nan")},
            ("uninspected", "small", "missing:red_share", "reject", "unmeasured"),
        ),
        (
            [GOOD, GOOD],
            [RED, None],
            ("uninspected", None, "missing:diameter_mm", "reject", "unmeasured"),
        ),
    ],
)
def test_the_first_rule_that_holds_decides_and_is_named(views, figures, expected):
    record = record_of(views, figures)
    assert tuple(record[key] for key in ("grade", "size", "rule", "outlet", "reason")) == expected
    assert (record["verdict"] == "uninspected") == (record["grade"] == "uninspected")


def test_rot_that_looks_foreign_is_measured_but_earns_no_grade_by_it():
    small = {"diameter_mm": 50}
    record = record_of([GOOD, replace(ROT, foreign=True)], small)
    assert (record["grade"], record["measures"]) == ("reject", small)
    assert scheme_of(GRADED).grade(facts_in(record)).name == "reject"
    assert record_of([GOOD, STONE], small)["measures"] == {}
    assert record_of([GOOD, ROT], small, doubt="double")["measures"] == {}


def test_only_a_rule_that_asks_for_them_takes_uninspected_items():
    grades = {"first": grade("end"), "again": grade("bags", sells=False)}
    rules = [rule("touching", "again", reason="double"), rule("top", "first", score={"max": 0.1})]
    table = {"grades": grades, "rule": rules}
    assert record_of([GOOD], None, table, "double")["outlet"] == "bags"
    assert record_of([STONE], None, table)["grade"] == "uninspected"
    assert record_of([replace(GOOD, score=0.2)], None, table)["rule"] == "no-rule"


VALUES = st.sampled_from([0.2, 0.4, 0.6])
LIMITS = st.dictionaries(st.sampled_from(["min", "above", "max", "below"]), VALUES, min_size=1)
WHEN = st.fixed_dictionaries(
    {}, optional={"red_share": LIMITS, "green_share": LIMITS, "label": st.just("scab")}
)
TABLES = st.lists(st.tuples(st.sampled_from(["first", "juice"]), WHEN), min_size=1, max_size=5).map(
    lambda rules: {
        "grades": {"first": grade("end"), "juice": grade("reject", sells=False)},
        "rule": [rule(f"r{n}", name, **when) for n, (name, when) in enumerate(rules)],
    }
)
FIGURES = st.none() | st.dictionaries(st.sampled_from(["red_share", "green_share"]), VALUES)
VIEWS = st.lists(st.sampled_from([GOOD, GOOD, GOOD, SCAB, STONE, None]), min_size=2, max_size=2)


@given(TABLES, VIEWS, FIGURES)
def test_ignorance_never_sells_and_a_record_gives_its_grade_again(table, views, figures):
    record, scheme = record_of(views, figures, table), scheme_of(table)
    assert scheme.grade(facts_in(record)).rule == record["rule"]
    if record["sells"]:
        assert views == [GOOD, GOOD]
        for value in 0.1, 0.3, 0.5, 0.7:  # Whatever the missing figures were.
            filled = {"red_share": value, "green_share": value} | (figures or {})
            assert record_of(views, filled, table)["rule"] == record["rule"]


@given(TABLES)
def test_a_rule_is_called_unreachable_exactly_when_no_item_reaches_it(table):
    scheme, shares = scheme_of(table), [n / 10 for n in range(1, 8)]
    reached = {
        scheme.grade(Facts(*kind, 0, None, True, {"red_share": red, "green_share": green})).rule
        for kind in [("pass", "good"), ("pass", "scab"), ("reject", "scab"), ("reject", "rot")]
        for red in shares
        for green in shares
    }
    problems = unreachable_rules(scheme, ["good", "rot", "scab"], ["good"])
    named = {re.search(r"\('(\w+)'\)", problem)[1] for problem in problems}
    assert named == {each["name"] for each in table["rule"]} - reached


def first(one):
    return {"rule": [one, *GRADED["rule"]]}


def test_names_may_start_with_a_sign_and_a_band_of_shares_may_end_at_1(tmp_path):
    write_recipe(
        tmp_path, "gala", GRADED | first(rule("≥ 90%", "first", red_share={"min": 0.9, "max": 1}))
    )
    assert read_recipe(tmp_path / "gala.toml").file.rule[0].name == "≥ 90%"


def with_grade(name, section):
    return {"grades": GRADED["grades"] | {name: section}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (first(rule("a", "first", diamter={"min": 1})), r"rule\[1\].when.*mean diameter_mm"),
        (first(rule("a", "first", red_share={"mim": 1})), r"red_share.mim is not.*mean min"),
        (first(rule("a", "first", red_share=0.5)), r"rule\[1\].when.red_share: give min"),
        (first(rule("a", "first", red_share={"min": 50})), r"rule\[1\].*5% is 0.05"),
        (first(rule("a", "first", diseased_share={"max": 2})), r"rule\[1\].*5% is 0.05"),
        (first(rule("a", "first", diseased_share={"below": 1})), r"rule\[1\].*5% is 0.05"),
        (first(rule("a", "juice", aspect_ratio={"above": 1.3})), "aspect_ratio runs from 0 to 1"),
        ({"sizes": GRADED["sizes"] | {"by": "red_share"}}, "red_share runs from 0 to 1"),
        (first(rule("a\nb", "first")), r"rule\[1\].name: write a name on one line"),
        (first(rule("a", "frist")), r"rule\[1\].grade names 'frist'"),
        (first(rule("a", "first", size="huge")), r"rule\[1\].when.size names 'huge'"),
        (first(rule("a", "juice", label="mould")), r"label names 'mould'.*good, rot, scab"),
        (first(rule("a", "juice", verdict="reject", label="good")), r"rule\[1\].*never hold"),
        (first(rule("a", "juice", diameter_mm={"max": 60})), r"rule\[2\].*since 'a' before"),
        (first(rule("red", "juice", score={"min": 0.9})), "2 rules are named 'red'"),
        (with_grade("second", grade("bins")), r"grades.second.*'bins'.*only end, reject, bags"),
        (with_grade("second", grade("reject")), "grades.second sells, but shares"),
        (with_grade("second", {"outlet": "bags"}), "grades.second.sells is missing"),
        (with_grade("second", grade("bags", outlt=1)), "grades.second.outlt.*mean outlet"),
        (with_grade("third", grade("bags")), "no rule gives grades.third"),
        (with_grade("uninspected", grade("end")), "grades.uninspected can't sell"),
        ({"sizes": {"by": "diameter_mm", "bands": {"large": 75, "small": 60}}}, "sizes: each"),
        ({"k": 4}, "only 3 views"),
        ({"format": 2}, "newer cropline"),
        ("format = 1\nversion = 1,5\n", "line 2"),
    ],
)
def test_a_wrong_recipe_is_refused_by_its_key(tmp_path, demo_model, changes, message):
    path = write_recipe(tmp_path, "r", changes if isinstance(changes, str) else GRADED | changes)
    with pytest.raises(InputError, match=re.compile(f"r.toml.*{message}", re.S)):
        rules_by_lane(CONFIG, demo_model, read_recipe(path, CONFIG))


def test_a_recipe_must_fit_its_station_and_its_neighbours(tmp_path):
    config = rigs.config(LINE | {"station.recipes_dir": str(tmp_path)})
    path = write_recipe(tmp_path, "a", GRADED)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "._a.toml").write_bytes(b"\0")
    assert len(check_recipes(config)) == 1
    with pytest.raises(InputError, match=r"Add a \[measure\]"):
        read_recipe(path, config.model_copy(update={"measure": None}))
    with pytest.raises(InputError, match="no grades"):
        read_recipe(path, rigs.config({"rig": "sprayer"}))
    write_recipe(tmp_path, "b", {"number": 7})
    with pytest.raises(InputError, match="a and b have the same number"):
        check_recipes(config)
    assert check_recipe(config, path).file.number == 7  # A copy can still be tried, and used.
    (tmp_path / "m.onnx").write_bytes(b"damaged")
    write_recipe(tmp_path, "b", {"model": "m.onnx"})
    with pytest.raises(InputError, match=r"b.toml: model: .*damaged"):
        check_recipes(config)


def test_the_manuals_recipe_is_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    read_recipe(
        write_recipe(tmp_path, "r", re.search(r"```toml\n(.*?)```", manual, re.S)[1]), CONFIG
    )


def test_a_masks_model_goes_on_measuring_under_a_retrained_classifier(demo_model, monkeypatch):
    monkeypatch.setattr(rules_module, "measurer_for", lambda _config, model: model)
    masks = SimpleNamespace(info=SimpleNamespace(method="masks"))
    in_force = rules_by_lane(CONFIG, demo_model, None, masks)[1]
    assert (in_force.measurer, in_force.model_sha256) == (masks, demo_model.sha256)


def choose(**choices):
    return lambda simulation: simulation.choices.update(choices)


def test_fruit_on_the_belt_keep_the_recipe_and_lot_they_were_first_seen_with(tmp_path, demo_model):
    folder, changed_at = tmp_path / "recipes", []
    write_recipe(folder, "a", GRADED)
    write_recipe(folder, "b", {"grades": {"all": grade("trays")}, "rule": [rule("any", "all")]})

    def tamper(simulation):
        simulation.choices = {"recipe": "a", "lot": "A"}
        attend = simulation._attend

        def change_halfway(line, at_ns):
            lane = line.core.lanes[1]
            if not changed_at and max(lane.items, default=0) >= 20:
                changed_at.extend(lane.items)
                assert ask(tmp_path, {"recipe": "b", "lot": "B"})["lot"] == "B"
            return attend(line, at_ns)

        simulation._attend = change_halfway

    changes = LINE | {"station.recipes_dir": str(folder)}
    run = rigs.simulate(tmp_path, demo_model, changes, items=32, faults=["stall"], tamper=tamper)
    assert run.summary["misrouted"] == 0 and len(changed_at) >= 3
    for record in run.records:
        assert (record["recipe"], record["lot"]) == (("a", "A"), ("b", "B"))[record["number"] > 20]
        assert record["outlet"] == record["planned_outlet"]
        assert not record["sells"] or (record["grade"] == "all") == (record["number"] > 20)
    assert set(run.landed.values()) == {"end", "reject", "bags", "trays"}
    with closing(Journal(tmp_path)) as journal:
        lot = list(map(json.loads, journal.records_of("lot", "A")))
    assert regrade(lot, scheme_of(GRADED))["changed"] == 0
    stricter = regrade(lot, scheme_of(GRADED | first(rule("new", "juice", size="small"))))
    small = sum(record["size"] == "small" for record in lot)
    assert stricter["changed"] == stricter["rules"]["new"] == small > 0


def test_a_stand_looks_all_round_a_rejected_fruit_that_might_be_sold(
    tmp_path, demo_model, monkeypatch
):
    monkeypatch.setattr(demo_model, "classify", lambda _: SCAB)
    grades = {"first": grade("good"), "second": grade("bags")}
    write_recipe(tmp_path / "recipes", "a", GRADED | {"rule": GRADED["rule"][1:], "grades": grades})
    pushers = rigs.table({"rig": "stand"})["ejector"]
    changes = rigs.MEASURING | {"rig": "stand", "station.recipes_dir": str(tmp_path / "recipes")}
    changes["ejector"] = [*pushers, pushers[0] | {"pin": 26, "outlet": "bags"}]
    run = rigs.simulate(tmp_path, demo_model, changes, items=2, tamper=choose(recipe="a"))
    scabby = [record for record in run.records if record["rule"] == "light scab"]
    assert run.summary["misrouted"] == 0 and scabby
    assert all(view["score"] is not None for record in scabby for view in record["views"])
    assert {record["outlet"] for record in scabby} == {"bags"}


@pytest.mark.parametrize("rig", ["conveyor", "stand"])
def test_the_examples_fit_the_config_that_init_writes(tmp_path, demo_model, rig):
    config = parse_config(tomllib.loads(template(rig)), tmp_path / "station.toml")
    for name, text in example_recipes(config.outlets.passed, config.outlets.reject).items():
        assert "IS AN EXAMPLE" in text
        rules_by_lane(config, demo_model, read_recipe(write_recipe(tmp_path, name, text), config))


def test_an_example_from_its_file_to_a_trial_on_a_past_lot(tmp_path, demo_model, cropline):
    config, out = rigs.write_config(tmp_path, rigs.MEASURING), tmp_path / "out"
    mine = write_recipe(tmp_path / "recipes", "citrus", {"version": 9})
    cropline("recipe", "examples", config)
    assert "version = 9" in mine.read_text()
    options = "--recipe", "apples", "--lot", "Süd 1", "--items", 12, "--out", out, "--json"
    summary = json.loads(cropline("simulate", config, *options).stdout)
    assert (summary["misrouted"], summary["uninspected"]) == (0, 0) and len(summary["grades"]) > 2
    tried = json.loads(
        cropline("recipe", "try", config, "tomatoes", "--data", out, "--json").stdout
    )
    assert (tried["lot"], tried["items"]) == ("Süd 1", 12)
    assert {name: n["before"] for name, n in tried["grades"].items() if n["before"]} == summary[
        "grades"
    ]


@pytest.mark.parametrize("rig", ["conveyor", "sprayer"])
def test_7_what_is_foreign_is_neither_passed_nor_sprayed(tmp_path, demo_model, monkeypatch, rig):
    changes = {"rig": rig, "model": {"path": "model.onnx", "view_ms": 1}}
    changes |= {"targets.mode": "green-on-green"} if rig == "sprayer" else {}
    monkeypatch.setattr(demo_model, "classify", lambda _: STONE)
    run = rigs.simulate(tmp_path, demo_model, changes, items=3)
    items = [record for record in run.records if "verdict" in record]
    assert {(record["verdict"], record["sells"]) for record in items} == {("uninspected", False)}
    assert "foreign" in {record["reason"] for record in items}
    assert {record["outlet"] for record in items} == {"end" if rig == "sprayer" else "reject"}
