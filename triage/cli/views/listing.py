"""Lists of sessions, backups and tokens."""

from datetime import datetime

from triage.cli.screen import Part, Screen


def show_listing(header: str, rows: list[list[Part]], if_empty: str) -> None:
    if rows:
        Screen().table([[(word, "dim") for word in header.split()], *rows])
    else:
        Screen().say(if_empty)


def local_time(moment: datetime | str) -> str:
    return f"{datetime.fromisoformat(str(moment)).astimezone():%Y-%m-%d %H:%M}"
