"""What the journal asks of a database. Its SQL is written once, in what SQLite and PostgreSQL have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

Values = Mapping[str, Any]
Row = Sequence[Any]


class DatabaseError(Exception):
    """Its text is the driver's."""


class Violation(DatabaseError):
    """A unique key or a trigger refused the change."""


class ConnectionLost(DatabaseError):
    """A commit that was under way may or may not have happened."""


class Query(NamedTuple):
    sql: str
    values: Values


class Connection(ABC):
    """Values are bound by name, as in `seq = :seq`. One that is a collection stands for a list, as in `IN (:kinds)`."""

    is_sqlite: bool

    @abstractmethod
    def _run(self, sql: str, values: Values) -> list[Row]: ...

    @abstractmethod
    def _stream(self, sql: str, values: Values) -> Generator[Row, None, None]: ...

    @abstractmethod
    def run_for_each(self, sql: str, rows: Sequence[Values]) -> None: ...

    def run(self, sql: str, /, **values: Any) -> list[Row]:
        return self._run(*_with_lists_spelt_out(sql, values))

    def stream(self, sql: str, /, **values: Any) -> Generator[Row, None, None]:
        """For more rows than should be in memory at once."""
        return self._stream(*_with_lists_spelt_out(sql, values))

    def column(self, sql: str, /, **values: Any) -> list[Any]:
        return [row[0] for row in self.run(sql, **values)]

    def scalar(self, sql: str, /, **values: Any) -> Any:
        """None if there is no row."""
        return next(iter(self.column(sql, **values)), None)

    def insert(self, table: str, rows: Sequence[Values]) -> None:
        if rows:
            names, places = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
            self.run_for_each(f"INSERT INTO {table} ({names}) VALUES ({places})", rows)


class Database(Protocol):
    def transaction(self) -> AbstractContextManager[Connection]:
        """Commits at its end, unless that is an exception. Raises DatabaseError for whatever the driver raises."""

    def close(self) -> None:
        """Closes the idle connections. It can still be used afterwards."""


def like_literal(text: str) -> str:
    """For a pattern of `LIKE ... ESCAPE '/'`."""
    return text.replace("/", "//").replace("%", "/%").replace("_", "/_")


def _with_lists_spelt_out(sql: str, values: Values) -> Query:
    singles: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Collection) and not isinstance(value, str | bytes):
            members = {f"{name}_{number}": member for number, member in enumerate(value)}
            sql = sql.replace(f"(:{name})", f"({', '.join(f':{member}' for member in members) or 'NULL'})")
            singles |= members
        else:
            singles[name] = value
    return Query(sql, singles)
