"""The journal's file, through Python's own driver. To import SQLAlchemy would take a quarter of a short run."""

import sqlite3
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from triage.core.journal.database import Connection, DatabaseError, Row, Values, Violation

_MOST_IDLE = 8


class SqliteConnection(Connection):
    is_sqlite = True

    def __init__(self, driver: sqlite3.Connection) -> None:
        self.driver = driver

    def _run(self, sql: str, values: Values) -> list[Row]:
        return self.driver.execute(sql, values).fetchall()

    def _stream(self, sql: str, values: Values) -> Generator[Row, None, None]:
        # A cursor that was left open would hold its connection to an old state of the file.
        with closing(self.driver.execute(sql, values)) as cursor:
            yield from cursor

    def run_for_each(self, sql: str, rows: Sequence[Values]) -> None:
        self.driver.executemany(sql, rows)


class Sqlite:
    def __init__(self, path: Path | str) -> None:
        self.path = path
        self._idle: deque[sqlite3.Connection] = deque()

    def connect(self) -> sqlite3.Connection:
        driver = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
        driver.execute("PRAGMA synchronous=FULL")
        driver.execute("PRAGMA journal_size_limit=8388608")  # or the log stays as long as it has ever been
        driver.text_factory = partial(str, encoding="utf-8", errors="replace")  # so a damaged row can be named
        return driver

    @contextmanager
    def transaction(self) -> Iterator[SqliteConnection]:
        try:
            driver = self._take_idle() or self.connect()
            try:
                with driver:
                    yield SqliteConnection(driver)
            finally:
                if len(self._idle) < _MOST_IDLE and not driver.in_transaction:
                    self._idle.append(driver)
                else:
                    driver.close()
        except sqlite3.IntegrityError as error:
            raise Violation(error) from error
        except sqlite3.Error as error:
            raise DatabaseError(error) from error

    def close(self) -> None:
        while driver := self._take_idle():
            driver.close()

    def _take_idle(self) -> sqlite3.Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
