"""The thread that does the fleet's work at a station, so that the sorting loop never waits."""

import logging
import threading
import time
from collections import Counter, deque
from typing import NamedTuple

from cropline_cloud_sync.device.gate import Gate, Stale
from cropline_cloud_sync.protocol import messages as m
from cropline_cloud_sync.protocol.signing import Forged
from cropline_edge.config.mqtt import MqttSection
from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished
from cropline_edge.fleet.channel import StationEnd
from cropline_edge.fleet.grading import Grading
from cropline_edge.fleet.preview import preview
from cropline_edge.fleet.recipes import recipe_names
from cropline_edge.fleet.sampler import Sampler
from cropline_edge.fleet.state import Order
from cropline_edge.fleet.trial import ModelTrial
from cropline_edge.fleet.vitals import Rates, temperature_c
from cropline_edge.journal.periods import LineCondition
from cropline_edge.journal.samples import SampleQueue
from cropline_models.errors import InputError
from cropline_models.pictures import Bgr

TURN_S = 0.1
HEALTH_EVERY_S = 2.0
PREVIEW_EVERY_S = 0.4
WATCH_FOR_S = 10.0
WATCHED_SAMPLE_EVERY_S = 2.0
UPLINK_MISSED_AFTER_S = 15.0
PROBLEM_SHOWN_S = 10.0
NO_UPLINK = "the uplink is not running; records wait in the journal"
# Past this the oldest items are neither sampled nor shadowed. Their records are not affected.
MAX_WAITING_ITEMS = 64
REPORTED_COUNTS = (
    *("items", "pass", "reject", "uninspected", "late"),
    *("records_lost", "pictures_lost", "alarms_lost"),
)

log = logging.getLogger(__name__)


class LineState(NamedTuple):
    line_ok: bool
    alarms: dict[str, str]
    pictures: dict[str, Bgr]
    state: LineCondition = "not-enabled"


class Agent:
    """The station's loop sets `line` and calls `observe`. It reads `problems`."""

    def __init__(
        self,
        config: Config,
        mqtt: MqttSection,
        grading: Grading,
        counts: Counter[str],
        simulated: bool,
    ) -> None:
        station, now_s = config.station, time.monotonic()
        self.grading = grading
        self.line = LineState(False, {}, {})
        self._config, self._counts, self._simulated = config, counts, simulated
        self._gate = Gate(station.name, mqtt.server_key)
        self._sampler, self._rates = Sampler(mqtt), Rates(now_s)
        self._items: deque[tuple[Finished, int]] = deque(maxlen=MAX_WAITING_ITEMS)
        self._item_in_hand = threading.Lock()
        self._items_by_model: Counter[str] = Counter()
        self._dropped: Counter[str] = Counter()
        self._answers: deque[m.Answer] = deque(maxlen=20)
        self._trial: ModelTrial | None = None
        self._profiled: object = None
        self._told: object = None
        self._watch, self._watched_until_s = m.Watch(), 0.0
        self._health_at_s = self._preview_at_s = self._watched_sample_at_s = 0.0
        self._uplink_seen_at_s = now_s
        self._uplink_problem: str | None = None
        self._uplink_counts: dict[str, int] = {}
        self._fault, self._fault_at_s = "", -PROBLEM_SHOWN_S
        self._samples = SampleQueue(station.data_dir)
        self._channel = StationEnd(station.data_dir)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="fleet", daemon=True)
        self._thread.start()

    @property
    def problems(self) -> dict[str, str | None]:
        """By the key of their alarm."""
        now_s, uplink = time.monotonic(), self._uplink_problem
        if now_s - self._uplink_seen_at_s > UPLINK_MISSED_AFTER_S:
            uplink = self._channel.listener.problem or NO_UPLINK
        fault = self._fault if now_s - self._fault_at_s < PROBLEM_SHOWN_S else None
        return {"uplink": uplink, "fleet": fault}

    def observe(self, item: Finished, now_ns: int) -> None:
        self._items_by_model[item.record["model"]] += 1
        self._items.append((item, now_ns))

    def finish(self, timeout_s: float = 2.0) -> None:
        """The line has stopped. Let the last samples reach the journal."""
        self.line = self.line._replace(line_ok=False)
        give_up_at_s = time.monotonic() + timeout_s
        while (self._items or self._item_in_hand.locked()) and time.monotonic() < give_up_at_s:
            time.sleep(TURN_S)
        self._samples.close()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2.0)
        self._samples.close()

    def _run(self) -> None:
        last_turn = False
        while not last_turn:
            last_turn = self._closing.is_set()  # It reports that the line has stopped.
            try:
                self._turn()
            except Exception as error:  # Whatever it is, sorting and the next turn go on.
                expected = isinstance(error, OSError | InputError)
                log.debug("the fleet's work failed", exc_info=not expected)
                self._fault = f"samples, commands or models are failing: {error}"[:500]
                self._fault_at_s = time.monotonic()
        self._channel.close()

    def _turn(self) -> None:
        if self._channel.greet():
            self._profiled = self._told = None
        for name, content in self._channel.receive(TURN_S):
            if name == "uplink":
                self._uplink_problem, self._uplink_counts = content
            else:
                self._on_message(name, content)
        now_s = time.monotonic()
        if self._channel.connected:
            self._uplink_seen_at_s = now_s
            self._report(now_s)  # First, so that a failing disk can't silence it.
        if self._trial and self._trial.base_sha256 != self.grading.now.base.sha256:
            self._trial = None  # The recipe has changed, to one with another model.
        if self._trial and (fetch := self._trial.step(now_s)):
            self._publish("fetch", fetch)
        for _ in range(len(self._items)):
            with self._item_in_hand:
                self._on_item(*self._items.popleft(), now_s)
        camera = self._watch.camera if now_s < self._watched_until_s else None
        picture = self.line.pictures.get(camera or "")
        if camera and picture is not None and now_s >= self._preview_at_s:
            self._preview_at_s = now_s + PREVIEW_EVERY_S
            self._publish("preview", preview(camera, picture))

    def _on_item(self, item: Finished, at_ns: int, now_s: float) -> None:
        if self._trial:
            self._trial.shadow(item)
        now = self.grading.now
        if item.record["recipe"] != now.state.recipe or item.record["model"] != now.model.sha256:
            return  # It was on the belt during a change, and may be of another crop.
        watched = self._watched_sample_at_s <= now_s < self._watched_until_s
        if messages := self._sampler.sample(item, now.model, now.crop, at_ns, watched=watched):
            self._watched_sample_at_s = now_s + WATCHED_SAMPLE_EVERY_S
            self._samples.add(messages)

    def _on_message(self, name: str, payload: bytes) -> None:
        try:
            message = (
                self._gate.chunk(payload)
                if name == "models"
                else self._gate.command(payload, time.monotonic())
            )
        except ValueError as error:
            self._dropped[{Forged: "forged", Stale: "stale"}.get(type(error), "malformed")] += 1
            return
        if isinstance(message, m.Chunk):
            if self._trial:
                self._trial.on_chunk(message)
        elif isinstance(message.action, m.Watch):
            self._watch, self._watched_until_s = message.action, time.monotonic() + WATCH_FOR_S
        else:
            try:
                self._obey(message.action)
                log.info("obeyed the server's %s command", message.action.name)
                self._answers.append(m.Answer(serial=message.serial))
            except (InputError, OSError) as error:
                self._answers.append(m.Answer(serial=message.serial, refusal=str(error)[:500]))

    def _obey(self, action: m.Action) -> None:
        """None of these reaches a valve, and `resume` is no enable."""
        grading = self.grading
        match action:
            case m.Pause():
                grading.change(paused=action.name == "pause")
            case m.SetLot():
                grading.change(**Order.changes_in({"lot": action.lot}))
            case m.SetShift():
                grading.change(**Order.changes_in({"shift": action.shift}))
            case m.SetThreshold():
                grading.set_threshold(action)
            case m.SetRecipe():
                grading.change(recipe=action.recipe)
            case m.Install():
                if action.crop != grading.now.crop:
                    raise InputError(f"this station sorts {grading.now.crop}, not {action.crop}.")
                if not self._trial or self._trial.order != action:
                    grading.tidy(action.sha256)
                    self._trial = ModelTrial(action, grading, self._config.model.view_ms)
            case m.RollBack():
                grading.roll_back(action.sha256)
                if self._trial and self._trial.order.sha256 == action.sha256:
                    self._trial = None

    def _report(self, now_s: float) -> None:
        """Send the health on its beat, and at once when something has happened."""
        now, line = self.grading.now, self.line
        trial = self._trial.report if self._trial else None
        news = (
            now.state,
            line.line_ok,
            line.state,
            line.alarms,
            trial and trial.state,
            list(self._answers),
        )
        if news == self._told and now_s < self._health_at_s:
            return
        self._told, self._health_at_s = news, now_s + HEALTH_EVERY_S
        recipes = recipe_names(self._config.station.recipes_dir)
        basis = now.model.sha256, now.crop, now.budget, now.state.fixed_threshold, recipes
        if basis != self._profiled and self._publish("profile", self.grading.profile()):
            self._profiled = basis
        counts = {key: self._counts[key] for key in REPORTED_COUNTS}
        items_per_s, reject_rate = self._rates.update(now_s, counts["items"], counts["reject"])
        self._dropped["samples"] = self._samples.dropped
        counts |= self._uplink_counts
        for key, count in self._dropped.items():
            counts[f"dropped_{key}"] = counts.get(f"dropped_{key}", 0) + count
        health = m.Health(
            simulated=self._simulated,
            nonce=self._gate.nonce(now_s),
            line_ok=line.line_ok,
            paused=now.state.paused,
            state=line.state,
            lot=now.state.lot,
            shift=now.state.shift,
            recipe=now.state.recipe,
            model=now.model.sha256,
            items_with_model=self._items_by_model[now.model.sha256],
            items_per_s=items_per_s,
            reject_rate=reject_rate,
            counts=counts,
            alarms={key: message[:500] for key, message in line.alarms.items()},
            temperature_c=temperature_c(),
            cameras=list(line.pictures),
            trial=trial,
            answers=list(self._answers),
        )
        self._publish("health", health)

    def _publish(self, name: str, body: m.Body) -> bool:
        return self._channel.send(name, body.model_dump_json().encode())
