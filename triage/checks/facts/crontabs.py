"""A crontab, read as cron reads it."""

import posixpath
import re

from triage.checks.facts.paths import BACKUP
from triage.checks.facts.texts import Text
from triage.core.regex import Regex
from triage.core.values import value_class

DEBIANS_CRON, OTHER_CRON = "/usr/sbin/cron", "/usr/sbin/crond"
_TABLES = "/etc/crontab /etc/cron.d/* /var/spool/cron/crontabs/* /var/spool/cron/* /etc/crontabs/*"
_SCRIPTS = "/etc/cron.hourly/* /etc/cron.daily/* /etc/cron.weekly/* /etc/cron.monthly/* /etc/periodic/*/*"
CRON_FILES = f"/etc {DEBIANS_CRON} {OTHER_CRON} {_TABLES} {_SCRIPTS}"
SET_ASIDE = Regex(rf"(?i)(?:{BACKUP}|\.(?:dpkg|ucf|rpm|apk)[\w-]*|\.(?:example|sample|dist|swp|md|txt))$|README")
_FIELDS = (("minute", 0, 59), ("hour", 0, 23), ("day", 0, 31), ("month", 0, 12), ("weekday", 0, 7))
_NAMES = Regex(r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)[a-z]*+")
_SPAN = Regex(r"(?:\*|([0-9]{0,4})[-~]?([0-9]{0,4}))(?:/0*+[1-9][0-9]*+)?")
_SHORTHANDS = ("reboot", "yearly", "annually", "monthly", "weekly", "daily", "midnight", "hourly")
_NOT_A_JOB = Regex(r"\s*+(?:#|$|[\"']?\w++[\"']?\s*+=)")


@value_class
class Job:
    table: Text
    number: int
    user: str
    command: str
    flaw: str  # what is wrong with its schedule

    @property
    def line(self) -> str:
        return self.table.line(self.number)

    @property
    def where(self) -> str:
        return f"{self.table.path} line {self.number}"

    @property
    def program(self) -> str:
        """What it starts with, if that is a plain word."""
        first = re.match(r"([\w/.+-]++)(?:\s|$)", self.command)
        return first[1] if first else ""

    @property
    def log(self) -> str:
        """The file to which it sends its output."""
        redirected = re.search(r">>? ?(/(?!dev/|proc/)[\w./-]++)(?!\S)", self.command)
        return redirected[1] if redirected else ""


def is_cron_script(path: str) -> bool:
    """Whether it lies in a folder such as cron.daily, and is no crontab."""
    return re.match(r"/etc/(?:cron\.\w+ly|periodic)/", path) is not None


def owner_of(path: str) -> str:
    """Whose personal crontab this is. The system's have no owner, and name a user on each line."""
    return posixpath.basename(path) if path.startswith(("/var/spool/", "/etc/crontabs/")) else ""


def parse_jobs(table: Text) -> list[Job]:
    return [_job(table, number, line) for number, line in enumerate(table.lines, 1) if not _NOT_A_JOB.match(line)]


def commented_out_jobs(table: Text) -> list[Job]:
    jobs = (_job(table, number, table.line(number).lstrip("# \t")) for number in table.matching(r"^\s*+#[#\s]*+[\d*@]"))
    return [job for job in jobs if job.command and not job.flaw]


def _job(table: Text, number: int, line: str) -> Job:
    owner, text = owner_of(table.path), line.strip().removeprefix("-")
    schedule = 1 if text.startswith("@") else len(_FIELDS)
    before_command = schedule if owner else schedule + 1
    words = text.split(None, before_command)
    user = owner or "".join(words[schedule:before_command])
    return Job(table, number, user, "".join(words[before_command:]), _flaw_in(words[:schedule]))


def _flaw_in(fields: list[str]) -> str:
    if fields and fields[0].startswith("@"):
        return "" if fields[0][1:] in _SHORTHANDS else f'"{fields[0]}" is not a schedule'
    for field, (name, lowest, highest) in zip(fields, _FIELDS, strict=False):
        for part in field.split(","):
            span = _SPAN.fullmatch(_NAMES.sub("1", part) if name in ("month", "weekday") else part)
            if not part or not span or any(not lowest <= int(bound) <= highest for bound in span.groups() if bound):
                return f'"{field}" is not a valid {name}'
    return "" if len(fields) == len(_FIELDS) else "its schedule lacks a field"
