"""The JSONL mirror. It is derived from the database, so it can always catch up."""

import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from triage.core.files import locked
from triage.core.journal.chain import Link
from triage.core.journal.lines import from_line, to_line

_LINE_START = b'{"session_id":"'


def catch_up(path: Path, links_after: Callable[[Iterable[Link]], Iterable[Link]]) -> None:
    """`links_after` is given what the mirror holds, newest first, and says what follows that."""
    with locked(path) as descriptor, open(descriptor, "r+b", closefd=False) as file:
        if os.fstat(descriptor).st_size == 0:
            end, missing = 0, links_after([])
        else:
            with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as content:
                end = _end_of_whole_lines(content)
                missing = links_after(_newest_first(content, end))
        if file.seek(0, os.SEEK_END) > end:  # a line that a crash tore
            file.truncate(file.seek(end))
        file.writelines(to_line(link).encode() for link in missing)


def _end_of_whole_lines(content: mmap.mmap) -> int:
    end = content.rfind(b"\n") + 1
    if not _LINE_START.startswith(content[end : end + len(_LINE_START)]) or end == 1:
        raise ValueError("it holds something other than events")
    return end


def _newest_first(content: mmap.mmap, end: int) -> Iterator[Link]:
    while end:
        start = content.rfind(b"\n", 0, end - 1) + 1
        yield from_line(content[start:end].decode())[0]
        end = start
