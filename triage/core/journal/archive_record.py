"""The signed record that an archived session leaves in the database, in place of its events."""

import shlex
from pathlib import Path
from typing import NamedTuple

from triage.core.errors import Archived, JournalError
from triage.core.journal.chain import Head
from triage.core.journal.heads import Heads


class ArchiveRecord(NamedTuple):
    """A stored format: the signature covers the other fields, in this order."""

    session_id: str
    events: int
    head_hash: str
    last_id: int  # the highest row id that it had, which is never given out again
    file: str  # from TRIAGE_HOME
    sha256: str  # of the file
    at: str
    operator: str
    remediations: str  # their ids, between spaces, so that each still leads here
    signature: str = ""

    @property
    def head(self) -> Head:
        return Head(self.events, self.head_hash)

    def signed(self, heads: Heads) -> "ArchiveRecord":
        return self._replace(signature=heads.signature_of(self._statement()))

    def check_signature(self, heads: Heads) -> None:
        if not heads.has_signed(self._statement(), self.signature):
            raise BadArchive(self.session_id, "the record of its archiving was forged or changed")

    def whereabouts(self, home: Path) -> Archived:
        path = home / self.file
        what = f"Session {self.session_id} was archived on {self.at[:10]} by {self.operator}"
        if path.exists():
            return Archived(f"{what}. To read its report: triage report --file {shlex.quote(str(path))}")
        return Archived(
            f"{what}, but its file has since been moved or deleted. Find it, and give it to `triage report --file`. "
            f"It was {path}"
        )

    def _statement(self) -> bytes:
        return "".join(f"{field}\n" for field in ("triage archive record", *self[:-1])).encode()


class BadArchive(JournalError):
    def __init__(self, session_id: str, why: str) -> None:
        super().__init__(f"Session {session_id}: {why}. Compare it with the mirror, or with a copy of its archive.")
