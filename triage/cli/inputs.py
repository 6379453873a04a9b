"""Files that people hand to a command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from triage.app.photos import MAX_BYTES
from triage.core.errors import UsageError
from triage.core.files import full_path


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 text, with or without a BOM and with any line endings. No path, or `-`, is standard input."""
    from_stdin = path is None or str(path) == "-"
    try:
        source = sys.stdin.fileno() if from_stdin or path is None else path
        with open(source, encoding="utf-8-sig", errors="replace", closefd=not from_stdin) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"{path or 'Standard input'} cannot be read: {error.strerror}. Check the path.") from error


def read_photo(path: Path) -> bytes:
    try:
        with full_path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:  # a typed path may hold a NUL
        why = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"The photo {path} cannot be read: {why}. Check the path.") from error
