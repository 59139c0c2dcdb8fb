"""Alembic migrations. Each is frozen once released, and `schema.REVISION` names the newest."""

import threading

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

# Alembic keeps the running migration in module globals.
_lock = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Bring the schema to the newest revision, inside the connection's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "coevo.storage:migrations")
    with _lock:
        command.upgrade(config, "head")
