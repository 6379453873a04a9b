"""The hash chain: how an event becomes stored bytes, and how a run of them is checked."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from triage.core.errors import JournalError
from triage.core.events import KINDS, Event, Recorded
from triage.core.text import inert_json

FORMAT = 1


class Head(NamedTuple):
    seq: int
    hash: str


class Link(NamedTuple):
    session_id: str
    seq: int
    kind: str
    body: str  # one line of JSON; these very bytes are hashed
    hash: str


EMPTY = Head(0, "0" * 64)


class Broken(JournalError):
    def __init__(self, session_id: str, seq: int, why: str) -> None:
        super().__init__(
            f"Session {session_id}, event {seq}: {why}. Trust nothing from there on; "
            "compare it with the mirror or an earlier export."
        )


class Newer(JournalError):
    def __init__(self, session_id: str) -> None:
        super().__init__(f"Session {session_id} was written by a newer Triage. Upgrade to read it.")


def extend(session_id: str, head: Head, events: Iterable[Event]) -> Iterator[Link]:
    for event in events:
        seq, at = head.seq + 1, datetime.now(UTC).isoformat(timespec="milliseconds")
        payload = inert_json(event.model_dump_json())
        body = (
            _opening(session_id, seq, event.kind)
            + f'"format":{FORMAT},"at":"{at}","payload":{payload}'
            + _closing(head.hash)
        )
        head = Head(seq, _hash(body))
        yield Link(session_id, seq, event.kind, body, head.hash)


def decode(link: Link) -> Recorded:
    try:
        stored = json.loads(link.body)
        if stored["format"] > FORMAT or stored["kind"] not in KINDS:
            raise Newer(link.session_id)
        event = KINDS[stored["kind"]].model_validate(stored["payload"], extra="ignore")  # a newer release's fields
        return Recorded(link.seq, datetime.fromisoformat(stored["at"]), event)
    except (ValueError, LookupError, TypeError) as error:
        if isinstance(error, ValidationError) and fits_its_hash(link):  # as with a status that is new
            raise Newer(link.session_id) from error
        raise Broken(link.session_id, link.seq, "it cannot be read, so it was changed") from error


def fits_its_hash(link: Link) -> bool:
    return isinstance(link.body, str) and _hash(link.body) == link.hash


def follow(head: Head, link: Link) -> Head:
    """The head after this link. Raises Broken if the link does not belong there."""
    session_id, seq, kind, body, stored_hash = link
    if seq != head.seq + 1:
        raise Broken(session_id, head.seq + 1, f"it is missing or out of order (event {seq} stands in its place)")
    if not fits_its_hash(link):
        raise Broken(session_id, seq, "its content was changed")
    if not body.startswith(_opening(session_id, seq, kind)):
        raise Broken(session_id, seq, "it was moved or relabelled")
    if not body.endswith(_closing(head.hash)):
        raise Broken(session_id, max(head.seq, 1), f"it or event {seq} was rewritten, since they no longer join")
    return Head(seq, stored_hash)


def _opening(session_id: str, seq: int, kind: str) -> str:
    return f'{{"session_id":"{session_id}","seq":{seq},"kind":"{kind}",'


def _closing(previous_hash: str) -> str:
    return f',"prev":"{previous_hash}"}}'


def _hash(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()
