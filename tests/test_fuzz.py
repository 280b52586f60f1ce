"""Whatever a parser of ours is given, it returns something usable or raises its own error."""

import asyncio
import base64
import io
import itertools
import json
import math
import operator
import socket
import tomllib
from contextlib import chdir, closing, suppress
from functools import reduce
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

import rigs
from cropline_cloud_sync.device.gate import Gate
from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_cloud_sync.protocol import parse_broker
from cropline_cloud_sync.protocol.batches import Ack, parse_ack
from cropline_cloud_sync.protocol.connection import Message
from cropline_cloud_sync.protocol.jpeg import small_jpeg
from cropline_cloud_sync.protocol.signing import public_text, seal, unseal
from cropline_cloud_sync.server import reports
from cropline_cloud_sync.server.coordinator import Coordinator
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.ingest import Ingest
from cropline_cloud_sync.server.intake.samples import is_picture
from cropline_cloud_sync.server.stations import read_stations
from cropline_edge.config.load import load_config, parse_config
from cropline_edge.config.pace import pace_of
from cropline_edge.config.recipe import RecipeFile
from cropline_edge.config.recipe_checks import machine_problems, model_problems, own_problems
from cropline_edge.config.template import example_recipes, template
from cropline_edge.core.grades import Facts, Scheme
from cropline_edge.fleet.control import ControlServer
from cropline_edge.fleet.control_client import SOCKET_NAME
from cropline_edge.fleet.grading import Grading
from cropline_edge.fleet.state import Order
from cropline_edge.station.feeds import read_odometry
from cropline_edge.station.modbus.bank import Bank
from cropline_edge.station.modbus.registers import At, Result, order_in
from cropline_edge.station.rules import rules_by_lane
from cropline_hardware.speed_feed import MAX_SPEED_MM_S, read_sentence
from cropline_models.classical.extras import read_extras
from cropline_models.classical.graphs import score, start
from cropline_models.classical.signature_file import read_signature
from cropline_models.classical.survey import columns
from cropline_models.coco import read_coco
from cropline_models.decoding.jpeg import read_header
from cropline_models.errors import InputError
from cropline_models.importing.class_names import names_from
from cropline_models.loading import parse_model
from cropline_models.pictures import decode_picture
from cropline_models.toml_file import read_toml, validated
from fuzzing import altered, damaged
from recipes import write_recipe

PICTURE = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
PUNCTUATION = [*(bytes([each]) for each in b"\"'\\,;\t\r\n[]{}=#.-e0"), b"nan", b"\xe2\x80\x9c"]
MARKERS = [b"\xff" + bytes([each]) for each in b"\x00\x01\xc0\xc2\xd0\xd8\xd9\xda\xe2\xff"]
SHA = "0" * 64


@pytest.fixture(params=[20, pytest.param(2000, marks=pytest.mark.soak)])
def fuzz(request):
    """`@fuzz(strategy)` runs the function below it on that many examples."""
    options = settings(max_examples=request.param, suppress_health_check=list(HealthCheck))
    return lambda *strategies: lambda check: options(given(*strategies)(check))()


def photograph():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PICTURE).save(
        encoded := io.BytesIO(), "JPEG", icc_profile=profile[:24] + bytes(12) + profile[36:]
    )
    return encoded.getvalue()


@pytest.mark.parametrize("sound", [photograph(), small_jpeg(PICTURE)], ids=["profile", "plain"])
def test_a_jpeg_has_the_size_that_its_header_was_checked_for(fuzz, sound):
    @fuzz(damaged(sound, MARKERS))
    def _(encoded):
        is_picture(encoded)
        with suppress(InputError):
            bgr, header = decode_picture(encoded), read_header(encoded)
            assert bgr.shape == (header.rows, header.columns, 3)


def test_a_jpeg_cannot_hide_its_size_behind_a_marker_without_length():
    sound = small_jpeg(PICTURE)
    at = sound.index(b"\xff\xc0") + 5
    huge = sound[:2] + b"\xff\xd0" + sound[2:at] + b"\x75\x30" * 2 + sound[at + 4 :]
    with pytest.raises(InputError, match="megapixels"):
        decode_picture(huge)
    assert is_picture(sound) and not is_picture(huge)


def test_toml_text(fuzz, tmp_path):
    @fuzz(damaged(template("stand").encode(), PUNCTUATION))
    def _(content):
        (tmp_path / "c.toml").write_bytes(content)
        with suppress(InputError):
            assert read_toml(tmp_path / "c.toml") == tomllib.loads(content.decode("utf-8-sig"))


@pytest.mark.parametrize("rig", ["conveyor", "stand", "sprayer"])
def test_a_config_that_passes_has_a_pace(fuzz, rig):
    @fuzz(altered(tomllib.loads(template(rig))))
    def _(table):
        with suppress(InputError):
            figures, _ = pace_of(parse_config(table, Path("c.toml")))
            assert all(0 <= figure < math.inf for figure in figures.values())


@pytest.mark.parametrize("name", ["apples", "citrus", "tomatoes"])
def test_a_recipe_that_passes_never_sells_the_uninspected_unasked(fuzz, name):
    config = rigs.config(rigs.MEASURING)

    @fuzz(altered(tomllib.loads(example_recipes("end", "reject")[f"{name}.toml"])))
    def _(table):
        with suppress(InputError):
            recipe = validated(RecipeFile, table, Path("r.toml"), "")
            if not (own_problems(recipe) or list(machine_problems(recipe, config))):
                model_problems(recipe, ["good", "rot"], ["good"])
                unseen = Facts("uninspected", None, None, None, whole=False, figures={})
                asked = any("uninspected" in (rule.when.verdict or ()) for rule in recipe.rule)
                assert asked or not Scheme(recipe, config.outlets).grade(unseen).sells


def test_a_signature_that_passes_gives_ranks(fuzz, tmp_path):
    limits = {"strict": [1.0, 2.0], "loose": [0.0, 3.0], "weights": [1.0, 2.0]}
    sound = {
        "format_version": 1,
        "extractor": {"version": 1, "features": "hu", "mask": "item", "clean": ["median"]},
        "classes": {"a": {"hu.moment_0": dict(limits)}, "b": {"heat": dict(limits)}},
    }

    @fuzz(altered(sound).filter(lambda table: "null" not in json.dumps(table)))
    def _(table):
        (tmp_path / "s.toml").write_text(tomlkit.dumps(table))
        with suppress(InputError):
            signature, extractor = read_signature(tmp_path / "s.toml")
            names = [*columns(extractor.features), *signature.extras]
            ranks = score(
                start(signature.graph(names)),
                np.ones((1, len(names)), np.float32),
            )
            assert ((ranks >= 0) & (ranks <= 1)).all()


def test_a_coco_file_that_passes_gives_masks(fuzz, tmp_path):
    sound = {
        "images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 8}],
        "categories": [{"id": 1, "name": "fruit"}, {"id": 2, "name": "rot"}],
        "annotations": [
            {"image_id": 1, "category_id": n, "segmentation": [[n, n, 6, n, 6, 6]]} for n in (1, 2)
        ],
    }
    brushed = {"counts": [3, 10**12, -1], "size": [8, 8]}
    with_rle = sound | {"annotations": [sound["annotations"][0] | {"segmentation": brushed}]}
    texts = (altered(sound) | altered(with_rle)).map(lambda file: json.dumps(file).encode())

    @fuzz(texts | damaged(json.dumps(sound).encode(), [*PUNCTUATION, b"[" * 5000]))
    def _(content):
        (tmp_path / "c.json").write_bytes(content)
        with suppress(InputError):
            for drawing in read_coco(tmp_path / "c.json")[0]:
                assert drawing().shape == drawing.shape and drawing().max() <= 3


def test_extra_columns_are_numbers_or_unknown(fuzz, tmp_path):
    @fuzz(damaged(b'picture;heat;wet\r\na.png;20,5;\r\n"b.png";-3;1e2\r\n', PUNCTUATION))
    def _(content):
        (tmp_path / "w.csv").write_bytes(content)
        with suppress(InputError):
            extras = read_extras(tmp_path / "w.csv", [tmp_path / "a.png", tmp_path / "b.png"])
            assert extras.rows.shape == (2, len(extras.columns)) and not np.isinf(extras.rows).any()


def test_class_names_are_distinct_text(fuzz, tmp_path):
    forms = b"0 good\n1 rot\n", b"{0: 'good', 1: 'rot'}", b'{"id2label": {"0": "a", "1": "b"}}'
    pieces = [*PUNCTUATION, b"[" * 5000, b"-" * 5000, rb"\ud800"]

    @fuzz(st.one_of(damaged(form, pieces) for form in forms))
    def _(content):
        (tmp_path / "n.txt").write_bytes(content)
        with suppress(InputError):
            names = names_from(str(tmp_path / "n.txt"))
            assert len({name.encode() for name in names if name}) == len(names) >= 2


def test_a_model_that_loads_gives_a_score_and_a_threshold(fuzz, demo_model):
    """A graph that takes no time stands in, since only the metadata is changed."""
    info = demo_model.info.model_dump(mode="json")
    info["held_out"] = {
        side: [item[:2] for item in items[:2]] for side, items in info["held_out"].items()
    }
    graph = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        fixed (uint8[1, N, N, 3] bgr) => (float[1, {len(info["classes"])}] logits) {{
            logits = Constant<value = float[1, {len(info["classes"])}]
                {{{", ".join(f"{each:f}" for each in info["self_test_logits"])}}}>()
        }}""")

    def model_with(text):
        onnx.helper.set_model_props(graph, {"cropline": text})
        return parse_model(graph.SerializeToString())

    assert model_with(json.dumps(info)).info.classes == demo_model.info.classes
    with pytest.raises(InputError, match="damaged"):
        model_with("[" * 5000)

    @fuzz(altered(info).map(json.dumps))
    def _(text):
        with suppress(InputError):
            model = model_with(text)
            assert 0 <= model.classify(PICTURE).score <= 1 and 0 <= model.threshold(3) <= 1


def test_a_broker_address_never_shows_its_password(fuzz):
    @fuzz(damaged(b"mqtts://me:hunter2@[::1]:8883", [b"@", b":", b"[", b"%", b"/", b"99999"]))
    def _(url):
        try:
            assert 0 < parse_broker(url.decode("latin-1")).port < 2**16
        except InputError as error:
            assert "hunter2" not in str(error)


ITEM = {
    "id": "r-1", "time": "2026-03-14T06:00:00+00:00", "lot": "A", "shift": "B", "verdict": "pass",
    "grade": "first", "rank": 0, "sells": True, "size": "large", "outlet": "end", "score": 0.1,
    "measures": {"diameter_mm": 70.0, "volume_ml": 180.0}, "colour": [1, 2, 3],
    "views": [{"camera": "top", "score": 0.1}],
}  # fmt: skip
STRIP = {
    "kind": "ground", "id": "r-2", "covered_m2": 2, "sprayed_m2": 1, "uninspected_m2": 0,
    "blanket_litres": 1, "litres": {"spray": 0.5}, "georeferenced": True,
    "shapes": [{"what": "sprayed", "bank": None, "corners": [[0, 0], [0, 1], [1, 1]]}],
}  # fmt: skip
PERIOD = {"id": "p", "time": ITEM["time"], "seconds": 30, "state": "fault"}
BATCH = {"format": 1, "journal": "j", "first": 1, "last": 2, "sent": ITEM["time"]}
CHOICE = {"budget": {"max_good_lost": 0.02}, "threshold": 0.5, "good_lost": 0, "bad_passed": 0}
COMMON = {"simulated": False, "crop": "apples", "model": SHA}
MESSAGES = {
    "items": BATCH | {"items": [ITEM, STRIP]},
    "periods": BATCH | {"periods": [PERIOD]},
    "samples": COMMON | {
        "journal": "j", "seq": 1, "id": "r-1", "verdict": "pass", "label": "good", "score": 0.1,
        "doubt": None, "random": True, "views": 1, "position": 0, "camera": "top",
        "view_score": 0.1, "jpeg": base64.urlsafe_b64encode(small_jpeg(PICTURE)).decode(),
        "defect_map": "AAAAAA==", "example": {"reason": "rot", "lot": "A", "shift": None},
    },
    "profile": COMMON | {
        "enrolled": True, "classes": ["good", "rot"], "good": ["good"], "views": 3, "k": 1,
        "budget": {}, "current": CHOICE, "choices": [dict(CHOICE)], "recipes": ["a"],
    },
    "health": COMMON | {
        "nonce": "n", "line_ok": True, "paused": False, "lot": None, "recipe": None,
        "items_with_model": 1, "items_per_s": 1.0, "reject_rate": 0.1, "counts": {"items": 1},
        "alarms": {"disk": "full"}, "temperature_c": 50.0, "cameras": ["top"], "trial": None,
        "answers": [{"serial": 1, "refusal": None}],
    },
    "status": {"online": False},
    "fetch": {"sha256": SHA, "offset": 0},
}  # fmt: skip


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with closing(Home(tmp_path_factory.mktemp("server"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def workers(home):
    """They share a real broker and database."""
    with (
        embedded_broker() as url,
        closing(Ingest(home, parse_broker(url))) as ingest,
        closing(Coordinator(home, parse_broker(url))) as coordinator,
    ):
        yield ingest, coordinator


@pytest.mark.parametrize("name", MESSAGES)
def test_the_server_stores_or_counts_any_message_and_still_reports(fuzz, home, workers, name):
    worker, numbers = workers[name not in ("items", "periods", "samples")], itertools.count()
    sound = json.dumps(MESSAGES[name]).encode()

    def deliver(station, payload):
        # A new id, so that it is no repeat.
        payload = payload.replace(b'"id": "', b'"id": "%d' % next(numbers))
        worker._work([(station, name, Message("", payload, False))])

    before = worker.dropped.total()
    deliver("line", sound)
    assert worker.dropped.total() == before
    texts = altered(MESSAGES[name]).map(lambda message: json.dumps(message).encode())

    @fuzz(st.sampled_from(["line", "é ' %"]), texts | damaged(sound, [*PUNCTUATION, b"[" * 5000]))
    def _(station, payload):
        deliver(station, payload)
        with home.engine.connect() as db:
            json.dumps(reports.summaries(db, read_stations(db)), allow_nan=False)


def test_the_server_takes_or_counts_any_topic(fuzz, workers):
    @fuzz(damaged(b"cropline/line/status", [b"/", b"\0", b"+", b"x" * 200]))
    def _(topic):
        for worker in workers:
            worker.connection._put(Message(topic.decode("latin-1"), b'{"online": false}', False))
            worker.turn()
            assert worker.problem is None


def test_the_control_socket_answers_any_line(fuzz, tmp_path, demo_model):
    config = load_config(rigs.write_config(tmp_path))
    config.station.data_dir.mkdir()
    write_recipe(config.station.recipes_dir, "gala", {"number": 7})
    grading = Grading(config, demo_model, rules_by_lane, simulated=True)
    folders = config.station.data_dir, config.station.recipes_dir
    sound = {"lot": "A7", "shift": None, "recipe_number": 7, "paused": False}
    lines = altered(sound).map(lambda order: json.dumps(order).encode())

    def answer_to(line):
        with socket.socket(socket.AF_UNIX) as end, chdir(folders[0]):
            end.connect(SOCKET_NAME)
            end.sendall(line + b"\n")
            with end.makefile("rb") as answers:
                return json.loads(answers.readline())

    with closing(ControlServer(*folders, grading, lambda: {"done": True})):
        assert answer_to(json.dumps(sound).encode()) == {"done": True}

        @fuzz(lines | damaged(json.dumps(sound).encode(), [*PUNCTUATION, b"[" * 5000]))
        def _(line):
            before = grading.now
            reply = answer_to(line)
            assert "done" in reply or (reply["refusal"] and grading.now is before)


def test_a_station_takes_only_what_was_signed(fuzz, home):
    gate, topic = Gate("line", public_text(home.key)), "cropline/line/commands"
    action = {"name": "threshold", "budget": {"max_good_lost": 0.02}}
    command = {"nonce": gate.nonce(0), "serial": 1, "action": action}
    sealed = seal(home.key, topic, json.dumps(command))
    envelopes = altered(json.loads(sealed)).map(lambda envelope: json.dumps(envelope).encode())
    ack = Ack("j", "items", 1, 2)._asdict()

    @fuzz(envelopes | damaged(sealed, [b"[" * 5000]), altered(command), altered(ack))
    def _(payload, odd_command, odd_ack):
        with suppress(ValueError):
            assert unseal(home.key.public_key(), topic, payload) == json.dumps(command)
        with suppress(ValueError):
            taken = gate.command(seal(home.key, topic, json.dumps(odd_command)), 1)
            assert taken.nonce == command["nonce"]
        with suppress(ValueError):
            assert 0 <= parse_ack(json.dumps(odd_ack)).last < 2**63


def test_a_speed_from_gps_or_a_robot_is_plausible(fuzz):
    rmc = b"GNRMC,060000.00,A,5207.12345,N,00507.12345,E,2.1,84.4,140326,,,A"
    pieces = [b",", b".", b"-", b"9999", b"nan", b"inf", b"e9", b"P", b"PUBX", b"PASHR", b"Q,"]
    odometry = altered({"speed_mm_s": 500.0, "yaw_rad_s": 0.1})

    def fix_in(body):
        return read_sentence(b"$%s*%02X\r\n" % (body, reduce(operator.xor, body, 0)), 0)

    assert fix_in(rmc).place[2] == 84.4

    @fuzz(damaged(rmc, pieces), odometry)
    def _(body, said):
        for fix in filter(None, [fix_in(body), read_odometry(json.dumps(said).encode(), 0)]):
            east_deg, north_deg, course_deg = fix.place or (0, 0, 0)
            assert abs(fix.speed_mm_s) <= MAX_SPEED_MM_S and abs(fix.yaw_rad_s or 0) <= 10
            assert abs(east_deg) <= 180 and abs(north_deg) < 90 and 0 <= course_deg <= 360


def test_a_plc_can_write_only_its_command_block(fuzz, tmp_path):
    words = st.sampled_from([0, 1, 2, 3, 5, 0x2020, 0x4142, 0x0A00, 0xC3A9, 0xEDA0, 0xFFFF])
    writes = st.tuples(st.integers(195, 222) | st.just(0xFFFF), st.lists(words, max_size=22))

    async def play(requests):
        bank = Bank(tmp_path)
        status = await bank.read(1, 3, 0, At.ANSWERED)
        for at, values in requests:
            await bank.write(1, 16, at, values)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        after = await bank.read(1, 3, 0, At.REQUEST + 1)
        assert after[: At.ANSWERED] == status and all(0 <= word < 2**16 for word in after)
        if not isinstance(order := order_in(dict(enumerate(after))), Result):
            order.pop("recipe_number", None)
            assert Order.changes_in(order).keys() <= {"lot", "shift", "recipe"}

    @fuzz(st.lists(writes, max_size=3), altered({"request": 1, "result": 1}))
    def _(requests, stored):
        (tmp_path / "modbus.json").write_text(json.dumps(stored))
        asyncio.run(play(requests))
