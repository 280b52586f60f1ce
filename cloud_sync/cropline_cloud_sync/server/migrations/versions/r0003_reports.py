"""Periods, the sums and pictures behind reports, and defect maps."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(kind: type, *names: str) -> list[sa.Column[object]]:
    return [sa.Column(name, kind(), nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "periods",
        sa.Column("station_id", sa.Integer(), sa.ForeignKey("stations.id"), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        *_required(sa.Double, "time_s"),
        *_required(sa.Text, "record"),
    )
    op.create_table(
        "tallies",
        *_required(sa.Text, "station", "key", "lot", "shift", "what"),
        *_required(sa.Boolean, "simulated"),
        *_required(sa.Integer, "span_s"),
        *_required(sa.BigInteger, "start_s"),
        *_required(sa.Double, "amount", "measured", "diameter_mm", "volume_ml"),
        sa.PrimaryKeyConstraint("station", "simulated", "span_s", "start_s", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "stints",
        *_required(sa.Text, "station", "key", "lot", "shift"),
        *_required(sa.Boolean, "simulated"),
        *_required(sa.BigInteger, "start_s"),
        *_required(sa.Double, "first_s", "last_s", "items", "packed", "rejected", "uninspected"),
        sa.PrimaryKeyConstraint("station", "simulated", "start_s", "key"),
        sqlite_with_rowid=False,
    )
    op.create_index("stints_by_lot", "stints", ["lot"])
    op.create_table(
        "examples",
        sa.Column("sample_id", sa.Integer(), sa.ForeignKey("samples.id"), primary_key=True),
        *_required(sa.Text, "reason", "lot", "shift"),
    )
    op.create_index("examples_by_reason", "examples", ["reason", "sample_id"])
    op.create_index("examples_by_lot", "examples", ["lot", "reason", "sample_id"])
    op.add_column("samples", sa.Column("item", sa.Text()))
    op.add_column("pictures", sa.Column("defect_map", sa.LargeBinary()))
    _drop_the_lot_from_counts()


def _drop_the_lot_from_counts() -> None:
    key = "station_id", "span_s", "start_s", "verdict", "cause"
    summed = "count", "late", "coloured", "blue", "green", "red"
    sums = ", ".join(f"sum({name}) AS {name}" for name in summed)
    op.execute(
        f"CREATE TABLE merged AS SELECT {', '.join(key)}, {sums} FROM counts "
        f"GROUP BY {', '.join(key)}"
    )
    op.drop_table("counts")
    op.create_table(
        "counts",
        sa.Column("station_id", sa.Integer(), sa.ForeignKey("stations.id"), nullable=False),
        *_required(sa.Integer, "span_s"),
        *_required(sa.BigInteger, "start_s"),
        *_required(sa.Text, "verdict", "cause"),
        *_required(sa.Double, *summed),
        sa.PrimaryKeyConstraint(*key),
    )
    op.execute("INSERT INTO counts SELECT * FROM merged")
    op.drop_table("merged")
