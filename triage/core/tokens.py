"""The service's tokens. Only their hashes are stored, beside the journal."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from triage.core.errors import UsageError
from triage.core.journal.database import Query
from triage.core.journal.store import Journal
from triage.core.models import Ranked

_NAMED = "FROM tokens WHERE lower(name) = lower(:name)"


class Role(Ranked):
    VIEWER = "viewer"
    OPERATOR = "operator"
    APPROVER = "approver"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    created_at: str

    def why_not(self, needed: Role) -> str:
        """Empty if their role is high enough."""
        if self.role.rank >= needed.rank:
            return ""
        return f"This needs the role {needed}, and the token {self.name} has {self.role}."


@dataclass(frozen=True)
class Tokens:
    journal: Journal

    def create(self, name: str, role: Role) -> str:
        if not re.fullmatch(r"\w[\w.@+ -]{0,63}(?<! )", name):
            raise UsageError("A token's name is up to 64 letters, digits, spaces and . @ + -. Choose another.")
        token = f"triage_{secrets.token_urlsafe(32)}"
        row = {"name": name, "role": role, "hash": _hash(token), "created_at": f"{datetime.now(UTC):%FT%TZ}"}
        with self.journal.transaction() as connection:
            if connection.run(f"SELECT name {_NAMED}", name=name):
                raise UsageError(f"There is a token named {name}. Choose another name, or run `triage token revoke`.")
            connection.insert("tokens", [row])
        return token

    def revoke(self, name: str) -> None:
        with self.journal.transaction() as connection:
            if not connection.run(f"SELECT name {_NAMED}", name=name):
                raise UsageError(f"There is no token named {name}. `triage token list` shows them.")
            connection.run(f"DELETE {_NAMED}", name=name)

    def holder_of(self, token: str) -> Caller | None:
        return next(iter(self._holders("hash = :hash", hash=_hash(token))), None)

    def holders(self) -> list[Caller]:
        return self._holders("TRUE")

    def _holders(self, condition: str, **values: str) -> list[Caller]:
        query = Query(f"SELECT name, role, created_at FROM tokens WHERE {condition} ORDER BY name", values)
        return [Caller(name, Role(role), created_at) for name, role, created_at in self.journal.rows(query)]


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()  # 256 random bits need no salt or stretching
