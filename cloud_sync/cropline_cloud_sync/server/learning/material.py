"""What a retraining has to work with, checked before any long work starts."""

from collections import Counter, defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from cropline_cloud_sync.protocol.messages import Profile
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.crops import running_profile
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.learning.comparison import Kind, weigh
from cropline_cloud_sync.server.storage import picture_key
from cropline_models.errors import InputError
from cropline_models.info import UNUSUAL
from cropline_models.masked_data import DEFECTIVE

MIN_TRAINING_A_SIDE, MIN_A_KNOWN_CLASS = 5, 3


class Material(NamedTuple):
    profile: Profile
    has_current_file: bool
    """Otherwise the running model is known only by the scores that it gave at the stations."""
    training: list[Row]
    held_out: list[Row]
    bad: list[bool]
    weights: list[float]
    picture_keys: dict[int, list[str]]


def gather(db: sa.Connection, crop_id: int) -> Material:
    s, profile = t.samples.c, running_profile(db, crop_id)
    stored = sa.select(t.models.c.id).where(t.models.c.sha256 == profile.model)
    has_file = db.scalar(stored) is not None
    views = sa.select(t.samples, t.pictures.c.position).join_from(t.samples, t.pictures)
    views = views.where(s.crop_id == crop_id, s.label.is_not(None))
    keys, by_id = defaultdict(list), {}
    for row in db.execute(views.order_by(s.id, t.pictures.c.position)):
        keys[row.id].append(picture_key(row.key, row.position))
        by_id[row.id] = row
    labelled = by_id.values()
    comparable = sa.true() if has_file else s.model == profile.model
    held_out = [r for r in labelled if r.held_out and (has_file or r.model == profile.model)]
    drawn = db.execute(
        sa.select(s.verdict, s.doubt).where(s.crop_id == crop_id, s.random, comparable)
    )
    bad = [row.label not in profile.good for row in held_out]
    weights = weigh([_kind(row) for row in held_out], bad, Counter(map(_kind, drawn)))
    training = [row for row in labelled if not row.held_out]
    good_count = sum(row.label in profile.good for row in training)
    if min(good_count, len(training) - good_count) < MIN_TRAINING_A_SIDE:
        raise InputError(
            f"too few labels to train on: {good_count} good and {len(training) - good_count} bad, "
            f"and it takes {MIN_TRAINING_A_SIDE} of each. Label more, or see `add-pictures`."
        )
    # The test can't show the loss of a class that the line doesn't carry just now.
    examples = Counter(row.label for row in training)
    # A good-only or masks model names no defect, so a person's labels may be any.
    known = [name for name in profile.classes if name not in (UNUSUAL, DEFECTIVE)]
    if rare := [name for name in known if examples[name] < MIN_A_KNOWN_CLASS]:
        raise InputError(
            f"a new model would forget {', '.join(rare)}, with under {MIN_A_KNOWN_CLASS} items to "
            "train on. Label more, or add the first model's pictures with `cropline add-pictures`."
        )
    return Material(profile, has_file, training, held_out, bad, weights, keys)


def _kind(row: Row) -> Kind:
    return Kind(row.verdict, row.doubt is not None)
