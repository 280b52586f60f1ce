"""A sprayer's records of the ground."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    amounts = "covered_m2", "sprayed_m2", "uninspected_m2", "blanket_litres", "litres"
    op.create_table(
        "strips",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("station_id", sa.Integer(), sa.ForeignKey("stations.id"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("key", "run", "record")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in amounts),
        sa.UniqueConstraint("station_id", "key"),
    )
    op.create_index("strips_in_order", "strips", ["station_id", "id"])
    op.create_index("strips_by_run", "strips", ["station_id", "run", "id"])
