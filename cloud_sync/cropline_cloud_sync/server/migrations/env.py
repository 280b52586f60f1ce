"""Alembic runs this, on the connection that `database.py` hands it."""

from alembic import context

from cropline_cloud_sync.server.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
