"""Named tokens, of which only hashes are kept."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.dialects.sqlite import insert

from coevo.core.errors import Conflict, NotFound, quote
from coevo.records.sharing import Identity
from coevo.storage.database import Database
from coevo.storage.schema import tokens


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, role: str, token_hash: str) -> Identity:
        own = select(tokens).filter_by(name=name)
        with self._database.write() as connection:
            row = connection.execute(own).first()
            if row and (row.hash, row.role) == (token_hash, role):
                return _identity(row)
            if row and row.hash:
                raise Conflict(f"{quote(name)} already has a token; revoke that one first")
            if connection.scalar(select(tokens.c.name).filter_by(hash=token_hash)):
                raise Conflict("another name has that token")
            values = {"name": name, "role": role, "hash": token_hash, "create_time": datetime.now(UTC)}
            connection.execute(insert(tokens).prefix_with("OR REPLACE"), values)
            return _identity(connection.execute(own).one())

    def revoke(self, name: str) -> Identity:
        with self._database.write() as connection:
            row = connection.execute(
                update(tokens).filter_by(name=name).values(hash=None).returning(tokens)
            ).first()
        if not row:
            raise NotFound(f"no token was made for {quote(name)}")
        return _identity(row)

    def identities(self) -> list[Identity]:
        with self._database.read() as connection:
            return [_identity(row) for row in connection.execute(select(tokens).order_by("name"))]

    def find(self, token_hash: str) -> Identity | None:
        with self._database.read() as connection:
            row = connection.execute(select(tokens).filter_by(hash=token_hash)).first()
        return _identity(row) if row else None

    def is_reserved(self, name: str) -> bool:
        with self._database.read() as connection:
            return connection.scalar(select(tokens.c.position).filter_by(name=name)) is not None


def _identity(row: Any) -> Identity:
    return Identity(name=row.name, role=row.role, revoked=row.hash is None, create_time=row.create_time)
