"""The bodies of the messages, other than batches of records."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cropline_models.limits import MAX_MODEL_BYTES

CHUNK_BYTES = 64_000
MAX_SAMPLE_VIEWS = 256

# Anything a person might type, short of control characters.
Text = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f]+$")]
Sentence = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Doubt = Literal["near-threshold", "views-disagree", "unfamiliar", "foreign"]


class Body(BaseModel):
    # Unknown keys are ignored, so that additions which old readers can do without keep the format.
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Versioned(Body):
    format: Literal[1] = 1


class Budget(Body):
    """What sets the threshold. Unlike a score, it keeps its meaning under another model."""

    model_config = ConfigDict(extra="forbid")

    max_good_lost: Share | None = None
    max_bad_passed: Share | None = None

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if self.max_good_lost and self.max_bad_passed:
            raise ValueError("give max_good_lost or max_bad_passed, not both")
        return self


class Choice(Body):
    """A threshold, the budget that gives it if any, and its cost on the held-out items."""

    budget: Budget | None
    threshold: Fraction
    good_lost: Fraction
    bad_passed: Fraction | None


class Profile(Versioned):
    """What a station runs. Retained, and sent again when it changes."""

    simulated: bool
    enrolled: bool
    crop: Text
    model: Sha256
    classes: list[Text]
    good: list[Text]
    views: int = Field(ge=1, le=1000)
    k: int = Field(ge=1, le=1000)
    budget: Budget
    current: Choice
    choices: list[Choice]
    recipes: list[Text]


class Trial(Body):
    """How far a new model has come at a station."""

    sha256: Sha256
    attempt: Count
    state: Literal["downloading", "shadow", "running", "failed"]
    detail: Sentence


class Answer(Body):
    serial: Count
    refusal: Sentence | None = None


class Health(Versioned):
    simulated: bool
    nonce: Text
    line_ok: bool
    paused: bool
    state: Text | None = None
    """That of the current period."""
    lot: Text | None
    shift: Text | None = None
    recipe: Text | None
    model: Sha256
    items_with_model: Count
    items_per_s: float
    reject_rate: Fraction
    counts: dict[Text, Count]
    alarms: dict[Text, Sentence]
    temperature_c: float | None
    cameras: list[Text]
    trial: Trial | None
    answers: list[Answer]


class Example(Body):
    """What a sample illustrates in reports."""

    reason: Text
    """A `Reason`'s key."""
    lot: Text | None
    shift: Text | None


class Sample(Versioned):
    """One view of an item that is worth labelling, or showing in a report."""

    id: Text
    simulated: bool
    crop: Text
    model: Sha256
    verdict: Literal["pass", "reject", "uninspected"]
    label: Text
    score: Fraction
    doubt: Doubt | None
    random: bool
    views: int = Field(ge=1, le=MAX_SAMPLE_VIEWS)
    position: int = Field(ge=0, lt=MAX_SAMPLE_VIEWS)
    camera: Text
    view_score: Fraction
    jpeg: bytes
    defect_map: bytes | None = None
    example: Example | None = None


class Preview(Versioned):
    camera: Text
    sharpness: float
    jpeg: bytes


class Fetch(Versioned):
    sha256: Sha256
    offset: int = Field(ge=0, le=MAX_MODEL_BYTES)


class Chunk(Fetch):
    data: bytes


class Pause(Body):
    name: Literal["pause", "resume"]


class SetLot(Body):
    name: Literal["lot"] = "lot"
    lot: Text | None


class SetShift(Body):
    name: Literal["shift"] = "shift"
    shift: Text | None


class SetRecipe(Body):
    name: Literal["recipe"] = "recipe"
    recipe: Text | None


class SetThreshold(Body):
    """A `score` holds until the model changes. With neither, the config's budget is back."""

    model_config = ConfigDict(extra="forbid")

    name: Literal["threshold"] = "threshold"
    budget: Budget | None = None
    score: Share | None = None


class Watch(Body):
    """Someone has the station's page open, so send the newest items and this camera's picture."""

    name: Literal["watch"] = "watch"
    camera: Text | None = None


class Install(Body):
    name: Literal["install"] = "install"
    sha256: Sha256
    attempt: Count
    crop: Text
    size_bytes: int = Field(gt=0, le=MAX_MODEL_BYTES)
    shadow_items: int = Field(ge=1)
    expected_reject_rate: Fraction


class RollBack(Body):
    name: Literal["roll-back"] = "roll-back"
    sha256: Sha256


OperatorAction = Annotated[
    Pause | SetLot | SetShift | SetRecipe | SetThreshold, Field(discriminator="name")
]
Action = Annotated[
    Pause | SetLot | SetShift | SetRecipe | SetThreshold | Watch | Install | RollBack,
    Field(discriminator="name"),
]


class Command(Versioned):
    nonce: Text
    serial: Count
    """Grows from one command to the next."""
    action: Action
