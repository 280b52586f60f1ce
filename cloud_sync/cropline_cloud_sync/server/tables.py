"""The database's tables. A change here needs a revision in `migrations/versions`.

Times are seconds since 1970 by the server's clock.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from cropline_cloud_sync.protocol.ground import AREAS
from cropline_cloud_sync.reporting.sums import COUNTED, TALLIED

metadata = sa.MetaData()
# SQLite numbers its rows only under the name INTEGER, which there has 64 bits.
_BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_Json = sa.JSON(none_as_null=True)


def calendar_s() -> float:
    return datetime.now(UTC).timestamp()


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _id(kind: Any = sa.Integer) -> sa.Column[int]:
    return sa.Column("id", kind, primary_key=True)


# Whatever is simulated has rows of its own here and in `stations`, so it never mixes with the real.
crops = sa.Table(
    "crops",
    metadata,
    _id(),
    _required("name", sa.Text),
    _required("simulated", sa.Boolean),
    sa.UniqueConstraint("name", "simulated"),
)

stations = sa.Table(
    "stations",
    metadata,
    _id(),
    _required("name", sa.Text),
    _required("simulated", sa.Boolean),
    sa.Column("crop_id", sa.ForeignKey("crops.id")),
    sa.Column("profile", _Json),
    sa.Column("health", _Json),
    sa.Column("seen_s", sa.Double),
    sa.Column("left_s", sa.Double),
    sa.UniqueConstraint("name", "simulated"),
)

items = sa.Table(
    "items",
    metadata,
    _id(_BigId),
    _required("station_id", sa.ForeignKey("stations.id")),
    _required("key", sa.Text),
    _required("time_s", sa.Double),
    _required("record", sa.Text),
    sa.UniqueConstraint("station_id", "key"),
    sa.Index("items_by_time", "station_id", "time_s"),
)

periods = sa.Table(
    "periods",
    metadata,
    sa.Column("station_id", sa.ForeignKey("stations.id"), primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    _required("time_s", sa.Double),
    _required("record", sa.Text),
)

strips = sa.Table(
    "strips",
    metadata,
    _id(_BigId),
    _required("station_id", sa.ForeignKey("stations.id")),
    *(_required(name, sa.Text) for name in ("key", "run", "record")),
    *(_required(name, sa.Double) for name in (*AREAS, "blanket_litres", "litres")),
    sa.UniqueConstraint("station_id", "key"),
    sa.Index("strips_in_order", "station_id", "id"),
    sa.Index("strips_by_run", "station_id", "run", "id"),
)

# Sums of `items`, kept in the same transaction, so that no page reads more than a few items.
FINE_S, COARSE_S, EVER = 10, 600, 0
SUMMED = ("count", "late", "coloured", "blue", "green", "red")
counts = sa.Table(
    "counts",
    metadata,
    sa.Column("station_id", sa.ForeignKey("stations.id"), primary_key=True),
    sa.Column("span_s", sa.Integer, primary_key=True),
    sa.Column("start_s", sa.BigInteger, primary_key=True),
    sa.Column("verdict", sa.Text, primary_key=True),
    sa.Column("cause", sa.Text, primary_key=True),
    *(_required(name, sa.Double) for name in SUMMED),
)

# The sums behind reports, as in a station's journal. `reporting/sums.py` explains and writes them.
tallies = sa.Table(
    "tallies",
    metadata,
    *(_required(name, sa.Text) for name in ("station", "key", "lot", "shift", "what")),
    _required("simulated", sa.Boolean),
    _required("span_s", sa.Integer),
    _required("start_s", sa.BigInteger),
    *(_required(name, sa.Double) for name in TALLIED),
    sa.PrimaryKeyConstraint("station", "simulated", "span_s", "start_s", "key"),
    sqlite_with_rowid=False,
)

stints = sa.Table(
    "stints",
    metadata,
    *(_required(name, sa.Text) for name in ("station", "key", "lot", "shift")),
    _required("simulated", sa.Boolean),
    _required("start_s", sa.BigInteger),
    *(_required(name, sa.Double) for name in ("first_s", "last_s", *COUNTED)),
    sa.PrimaryKeyConstraint("station", "simulated", "start_s", "key"),
    sa.Index("stints_by_lot", "lot"),
    sqlite_with_rowid=False,
)

alarms = sa.Table(
    "alarms",
    metadata,
    _id(),
    _required("station_id", sa.ForeignKey("stations.id"), index=True),
    _required("source", sa.Text),
    _required("key", sa.Text),
    _required("message", sa.Text),
    _required("started_s", sa.Double),
    sa.Column("ended_s", sa.Double, index=True),
)

commands = sa.Table(
    "commands",
    metadata,
    _id(),
    _required("station_id", sa.ForeignKey("stations.id")),
    _required("serial", sa.BigInteger),
    _required("action", _Json),
    _required("state", sa.Text, index=True),
    sa.Column("refusal", sa.Text),
)

# An imported sample has no station, and none of the station's judgement.
samples = sa.Table(
    "samples",
    metadata,
    _id(),
    _required("key", sa.Text, unique=True),
    _required("crop_id", sa.ForeignKey("crops.id")),
    sa.Column("station_id", sa.ForeignKey("stations.id")),
    _required("received_s", sa.Double),
    _required("complete", sa.Boolean),
    _required("random", sa.Boolean),
    _required("held_out", sa.Boolean),
    sa.Column("item", sa.Text),
    sa.Column("doubt", sa.Text),
    sa.Column("model", sa.Text),
    sa.Column("verdict", sa.Text),
    sa.Column("predicted", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("label", sa.Text),
    sa.Column("labelled_s", sa.Double),
    sa.Index("samples_by_station", "station_id", "id"),
    sa.Index("samples_by_label", "crop_id", "label", "id"),
    sqlite_autoincrement=True,
)

pictures = sa.Table(
    "pictures",
    metadata,
    sa.Column("sample_id", sa.ForeignKey("samples.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("camera", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("defect_map", sa.LargeBinary),
)

# Samples that illustrate reports. They are never forgotten.
examples = sa.Table(
    "examples",
    metadata,
    sa.Column("sample_id", sa.ForeignKey("samples.id"), primary_key=True),
    *(_required(name, sa.Text) for name in ("reason", "lot", "shift")),
    sa.Index("examples_by_reason", "reason", "sample_id"),
    sa.Index("examples_by_lot", "lot", "reason", "sample_id"),
)

models = sa.Table(
    "models",
    metadata,
    _id(),
    _required("crop_id", sa.ForeignKey("crops.id")),
    _required("created_s", sa.Double),
    _required("state", sa.Text),
    _required("detail", sa.Text),
    _required("attempt", sa.Integer),
    sa.Column("sha256", sa.Text),
    sa.Column("size_bytes", sa.Integer),
    sa.Column("scores", _Json),
    sa.Column("canary_id", sa.ForeignKey("stations.id")),
)

deployments = sa.Table(
    "deployments",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id"), primary_key=True),
    sa.Column("station_id", sa.ForeignKey("stations.id"), primary_key=True),
    _required("state", sa.Text),
    _required("detail", sa.Text),
)
