"""What changed on a machine in a stretch of time, beside how many errors it logged. It is part of a stored event."""

from datetime import datetime

from triage.core.models import Model


class Happening(Model):
    at: datetime
    kind: str  # package, file, service, boot, login, sudo, triage or difference
    what: str


class ErrorCount(Model):
    at: datetime  # when its bucket begins
    count: int


class Unread(Model):
    check: str
    reason: str


class Activity(Model):
    session_id: str
    read_at: datetime
    since: datetime
    until: datetime
    changes: tuple[Happening, ...]  # the oldest first
    errors: tuple[ErrorCount, ...]  # from as far back as any log was read
    errors_whole_since: datetime | None  # before that, some log was not read, so a count may be too low
    bucket_seconds: int
    not_checked: tuple[Unread, ...]
