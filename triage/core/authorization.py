"""The two authorizations: a person's word that they may service a machine, and the ticket for one write."""

from collections import deque
from collections.abc import Sequence
from typing import NoReturn

from triage.core.errors import NotAuthorized, UsageError
from triage.core.operations import Operation, PutBack

MOCK_ASSERTION = "A simulated machine; no real target is involved."


def checked_assertion(text: str | None) -> str:
    if not text or not text.strip():
        raise UsageError(
            "Triage needs your word that you may service this machine. "
            "Add --authorization TEXT, such as --authorization 'I run web1; ticket 4711'. "
            "To say it once for every run, set TRIAGE_AUTHORIZATION, or `authorization` in config.toml."
        )
    return text.strip()


class WriteAuthorization:
    """Admits the operations of one approved remediation, each once and in order.

    Only the approval queue calls `_mint`, and only after the journal has recorded the ticket as spent.
    """

    digest: str
    _planned: deque[Operation | PutBack]

    def __init__(self) -> None:
        raise NotAuthorized("Only the approval queue can issue a write authorization.")

    @classmethod
    def _mint(cls, digest: str, planned: Sequence[Operation | PutBack]) -> "WriteAuthorization":
        authorization = object.__new__(cls)
        authorization.digest, authorization._planned = digest, deque(planned)
        return authorization

    def __reduce__(self) -> NoReturn:
        raise NotAuthorized("A write authorization cannot be copied.")

    def spell_out(self, restore: Sequence[Operation]) -> None:
        """Puts these in the place of the put-back that comes next, if they stay within the protected paths."""
        planned = self._planned[0] if self._planned else None
        if not isinstance(planned, PutBack) or not all(map(planned.covers, restore)):
            raise NotAuthorized("The approval covers no such restore.")
        self._planned.popleft()
        self._planned.extendleft(reversed(restore))

    def forfeit(self, *, keep_last: int = 0) -> None:
        """Gives up what has not run, except for the last few operations."""
        while len(self._planned) > keep_last:
            self._planned.popleft()


def admit(authorization: WriteAuthorization, operation: Operation) -> None:
    """Every transport calls this before it writes."""
    if type(authorization) is not WriteAuthorization:
        raise NotAuthorized("A write needs the authorization of an approved remediation.")
    if not authorization._planned or authorization._planned[0] != operation:
        raise NotAuthorized("This operation is not the next one of the approved remediation.")
    authorization._planned.popleft()
