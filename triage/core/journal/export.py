"""Exports: a session's events with its signed head, which a stranger can check with the public key alone."""

from collections.abc import Iterable, Iterator

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from triage.core.errors import JournalError
from triage.core.journal import chain, heads
from triage.core.journal.lines import from_line, to_line
from triage.core.journal.store import Journal


def export(journal: Journal, session_id: str) -> Iterator[str]:
    """A line for each event. The last is signed only once the whole chain has been verified."""
    last = None
    for link in journal.verified(session_id):
        if last:
            yield to_line(last)
        last = link
    if last:
        yield to_line(last, journal.heads.sign(session_id, chain.Head(last.seq, last.hash)).signature)


def verify_lines(lines: Iterable[str], key: Ed25519PublicKey, journal: Journal) -> dict[str, chain.Head]:
    """Each session's head. A mirror bears no signatures, so its sessions are held against the journal's heads."""
    tails: dict[str, heads.SignedHead] = {}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            link, signature = from_line(line)
        except ValueError:
            raise JournalError(
                f"Line {number} is not an event as Triage wrote it. It was changed or reformatted; export again."
            ) from None
        previous = tails[link.session_id].head if link.session_id in tails else chain.EMPTY
        tails[link.session_id] = heads.SignedHead(chain.follow(previous, link), signature)
    if not tails:
        raise JournalError("The file holds no events. Make one with `triage journal export SESSION`.")
    is_mirror = not all(tail.signature for tail in tails.values())
    known = journal.heads.session_ids() if is_mirror else set()
    for session_id, tail in tails.items():
        if tail.signature and not heads.is_signed_by(key, session_id, tail):
            why = "the chain was rewritten, or signed with another key than this one (see --public-key)"
            raise chain.Broken(session_id, tail.head.seq, why)
        if not tail.signature:
            if session_id not in known:
                raise chain.Broken(session_id, tail.head.seq + 1, "the tail was cut, along with its signature")
            heads.match(session_id, tail.head, journal.signed_heads(session_id))
    for session_id in known - tails.keys():
        if record := journal.archive_record(session_id):  # the mirror may have been begun since
            record.check_signature(journal.heads)
        else:
            heads.match(session_id, chain.EMPTY, journal.signed_heads(session_id))
    return {session_id: tail.head for session_id, tail in tails.items()}
