"""What the shell offers for hosts and ids. It only reads, and offers less if anything is wrong."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triage.app.settings import Settings

_PLAIN_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,252}"  # zsh evaluates what is offered, and bash expands it
_LOOK_BACK = 2000  # sessions or remediations
_MOST_IDS = 20
_MOST_SSH_FILES = 200

Source = Callable[[], Iterable[str]]


def hosts(incomplete: str) -> list[str]:
    user, at, _ = incomplete.rpartition("@")
    names = _gathered(_journal_hosts, _configured_hosts, _inventory_hosts, _ssh_hosts)
    return _fitting((user + at + name for name in names), incomplete)


def sessions(incomplete: str) -> list[str]:
    return _fitting(["last", *_gathered(lambda: _latest("session_created", "$.session_id"))], incomplete)[:_MOST_IDS]


def remediations(incomplete: str) -> list[str]:
    ids = _gathered(lambda: _latest("remediation_proposed", "$.payload.remediation.id"))
    return _fitting(["last", *ids], incomplete)[:_MOST_IDS]


def _gathered(*sources: Source) -> list[str]:
    found: list[str] = []
    for source in sources:
        with suppress(Exception):  # a key press is no place for an error; the command itself will name it
            found += source()
    return found


def _fitting(words: Iterable[str], incomplete: str) -> list[str]:
    return [word for word in dict.fromkeys(words) if word.startswith(incomplete) and re.fullmatch(_PLAIN_WORD, word)]


def _settings() -> "Settings":
    from triage.app.settings import load_settings

    return load_settings()


def _latest(kind: str, field: str) -> list[str]:
    """One field of the newest events of a kind. To open the journal or its index in the usual way would write."""
    import sqlite3

    query = "SELECT json_extract(body, ?) FROM events WHERE kind = ? AND json_valid(body) ORDER BY id DESC LIMIT ?"
    address = f"{(_settings().home / 'journal.db').as_uri()}?mode=rw"  # creates nothing; `ro` would leave -wal behind
    with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as database:
        return [value for (value,) in database.execute(query, (field, kind, _LOOK_BACK)) if isinstance(value, str)]


def _journal_hosts() -> list[str]:
    """As a person or an inventory gave them, and never what a machine calls itself."""
    return _latest("session_created", "$.payload.target.host")


def _configured_hosts() -> list[str]:
    from triage.app.host_settings import globs_of

    return [glob for pattern in _settings().hosts for glob in globs_of(pattern)]


def _inventory_hosts() -> list[str]:
    if not (path := _settings().inventory):
        return []
    from triage.app.inventory import load_inventory

    return list(load_inventory(path).hosts)


def _ssh_hosts() -> Iterator[str]:
    """`ssh` cannot list its hosts, so the files are read."""
    from glob import glob

    folder = Path.home() / ".ssh"
    files = [folder / "config"]
    for file in files:
        text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
        for keyword, rest in re.findall(r"^[ \t]*(host|include)[ \t=]+([^#\n]*)", text, re.IGNORECASE | re.MULTILINE):
            words = rest.replace('"', "").split()
            if keyword.lower() == "host":
                yield from words
            elif len(files) < _MOST_SSH_FILES:
                named = (Path(found) for word in words for found in sorted(glob(str(folder / Path(word).expanduser()))))  # noqa: PTH207
                files += [path for path in named if path not in files]
