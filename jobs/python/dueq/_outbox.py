import inspect
import json
import re
from contextlib import closing
from typing import Protocol

from ._errors import Invalid
from ._scheduler import Scheduler
from ._wire import Fields


class Cursor(Protocol):
    def execute(self, query: str, parameters: tuple[str, str], /) -> object: ...

    def close(self) -> object: ...


class Connection(Protocol):
    """A connection of psycopg, PyMySQL, mysqlclient or Django."""

    def cursor(self) -> Cursor: ...


class Outbox(Scheduler):
    """Writes changes as rows of the outbox, so that they take effect exactly if the connection's transaction commits.

    After an error of the database, roll the transaction back.
    """

    def __init__(self, connection: Connection, table: str) -> None:
        if not re.fullmatch(r"\w+(\.\w+)?", table, re.ASCII):
            raise Invalid("the outbox's table is NAME or SCHEMA.NAME, in letters, digits and underscores")
        self._connection, self._table = connection, table

    def _change(self, op: str, job: Fields) -> Fields:
        with closing(self._connection.cursor()) as cursor:
            # The row is ASCII, so that the connection's character set does not matter.
            done = cursor.execute(f"INSERT INTO {self._table} (op, job) VALUES (%s, %s)", (op, json.dumps(job)))
            if inspect.isawaitable(done):
                raise Invalid("the connection is asynchronous, so nothing was written: give a synchronous one")
        return {"status": "deferred"}
