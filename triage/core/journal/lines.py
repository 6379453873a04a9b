"""Events as JSON Lines, for exports and the mirror. A line is the stored bytes, with the hash added at the end."""

import re

from triage.core.journal.chain import Link

LONGEST_LINE = 256 * 2**20  # more than the longest read can come to, with every character escaped

_OPENING = re.compile(r'\{"session_id":"(\w+)","seq":([0-9]{1,18}),"kind":"(\w+)",')
_CLOSING = re.compile(r',"hash":"([0-9a-f]{64})"(?:,"signature":"([0-9a-f]{128})")?\}\Z')


def to_line(link: Link, signature: str = "") -> str:
    signed = f',"signature":"{signature}"' if signature else ""
    return f'{link.body[:-1]},"hash":"{link.hash}"{signed}}}\n'


def from_line(line: str) -> tuple[Link, str]:
    """The link and its signature, if it bears one."""
    line = line.strip()
    opening, closing = _OPENING.match(line), _CLOSING.search(line, max(0, len(line) - 256))
    if not (opening and closing):
        raise ValueError("a line is not an event as Triage writes it")
    body = line[: closing.start()] + "}"
    return Link(opening[1], int(opening[2]), opening[3], body, closing[1]), closing[2] or ""
