"""Opens SQLite or PostgreSQL, and brings its schema up to date."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from cropline_models.errors import InputError

SQLITE_FILE = "server.db"
_SCHEMA_LOCK = 0x63726F70

Row = sa.Row[*tuple[Any, ...]]


def open_database(folder: Path, url: str | None) -> sa.Engine:
    engine = _postgresql(url) if url else _sqlite(folder / SQLITE_FILE)
    shown = engine.url.set(query={}).render_as_string(hide_password=True)
    try:
        with engine.begin() as db:
            # Several processes may start at once, and a kill must not leave half a schema.
            lock = f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})" if url else "BEGIN IMMEDIATE"
            db.exec_driver_sql(lock)
            command.upgrade(alembic_config(db), "head")
    except sa.exc.DBAPIError as error:
        engine.dispose()
        cause = str(error.orig).splitlines()[0]
        remedy = "Check that it runs, and `database`." if url else "Check the disk and the file."
        raise InputError(f"can't use the database {shown}: {cause}. {remedy}") from None
    except CommandError:
        engine.dispose()
        raise InputError(f"{shown} is from a newer cropline. Upgrade cropline.") from None
    return engine


def alembic_config(db: sa.Connection) -> Config:
    config = Config(attributes={"connection": db})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


def upsert(db: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what to do on a conflict. Both databases spell that alike."""
    return postgresql.insert(table) if db.dialect.name == "postgresql" else sqlite.insert(table)


def id_for(db: sa.Connection, table: sa.Table, name: str, simulated: bool) -> int:
    """The id of a station or crop, which is added if it is new."""
    found = sa.select(table.c.id).where(table.c.name == name, table.c.simulated == simulated)
    if (known := db.scalar(found)) is not None:
        return int(known)
    db.execute(upsert(db, table).values(name=name, simulated=simulated).on_conflict_do_nothing())
    return int(db.execute(found).scalar_one())


def _postgresql(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
        if parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "write `database` as postgresql://USER:PASSWORD@HOST/NAME, or leave it out for SQLite."
        ) from None
    return sa.create_engine(
        parsed.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        connect_args={"connect_timeout": 5},
    )


def _sqlite(path: Path) -> sa.Engine:
    if not path.exists():
        path.touch(0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 30}
    )

    def prepare(connection: Any, _record: Any) -> None:
        # An acknowledgement promises that a power cut loses nothing, hence FULL.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    sa.event.listen(engine, "connect", prepare)
    return engine
