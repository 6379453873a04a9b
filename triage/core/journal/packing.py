"""The sweep's reads are most of a journal, so the database holds them deflated. Nothing above it can tell.

This is a stored format: the marker and the dictionary never change.
"""

import base64
import zlib

from triage.core.journal.lines import LONGEST_LINE

PACKED_KIND = "read"
_SMALLEST = 400  # characters; a read with no output is shorter
_MARKER = b"\x01"
_DICTIONARY = (  # what every read repeats
    b'{"session_id":"","seq":,"kind":"read","format":1,"at":"T:00:00.000+00:00","payload":{"command":"",'
    b'"source":"sweep:0","purpose":"","refusal":"","ran":"","stdout":"","stderr":"","exit_code":0,"seconds":0.0,'
    b'"timed_out":false,"cut":false,"note":""},"prev":"'
)


def as_stored(body: str, is_sqlite: bool) -> str | bytes:
    """For the column `body`. SQLite keeps packed bytes in it as they are, and PostgreSQL as Base64."""
    if not _is_worth_packing(body):
        return body
    packed = _pack(body)
    return packed if is_sqlite else base64.b64encode(packed).decode()


def as_text(stored: str | bytes, is_sqlite: bool) -> str:
    try:
        if isinstance(stored, bytes):
            return _unpack(stored)
        if stored and not is_sqlite and not stored.startswith("{"):
            return _unpack(base64.b64decode(stored, validate=True))
    except (ValueError, zlib.error):
        return ""  # it matches no hash, so the chain names the event
    return stored


def _is_worth_packing(body: str) -> bool:
    # Within a JSON string these quotes would be escaped, so no output can pass for them.
    return len(body) >= _SMALLEST and f'"kind":"{PACKED_KIND}"' in body[:100] and '"source":"sweep:' in body


def _pack(body: str) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS, zdict=_DICTIONARY)
    deflated = deflater.compress(body.encode()) + deflater.flush()
    return _header(deflated) + deflated


def _unpack(packed: bytes) -> str:
    deflated = packed[len(_header(b"")) :]
    if not packed.startswith(_header(deflated)):
        raise ValueError("it is not as it was packed")
    return zlib.decompressobj(-zlib.MAX_WBITS, _DICTIONARY).decompress(deflated, LONGEST_LINE).decode()


def _header(deflated: bytes) -> bytes:
    """The checksum is of the stored bytes, since some changes to them would still inflate to the same text."""
    return _MARKER + zlib.crc32(deflated).to_bytes(4)
