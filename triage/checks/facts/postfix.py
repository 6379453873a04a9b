"""Postfix's settings, and what its log says became of each message."""

import re
from collections.abc import Iterator, Mapping, Sequence

from triage.checks.engine import Reading, read
from triage.checks.facts.log import Line
from triage.checks.facts.log_lines import parse_log
from triage.checks.facts.log_stamps import Now
from triage.checks.facts.texts import Place, Text
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

MAIN_CF, MASTER_CF = "/etc/postfix/main.cf", "/etc/postfix/master.cf"
_ASSIGNMENT = Regex(r"(\w++)\s*+=(.*)")
_REFERENCE = Regex(r"\$[{(]?(\w++)[})]?")
_TABLE = Regex(r"(?<![\w-])(hash|btree|lmdb|cdb|regexp|pcre|cidr|texthash):(/[\w./-]++)")
_SUFFIXES = {"hash": ".db", "btree": ".db", "lmdb": ".lmdb", "cdb": ".cdb"}
_DELIVERY = Regex(r"\brelay=(?P<relay>[^\s,]++),.*? status=(?P<status>\w++) \((?P<reason>.*)\)")
_REFUSAL = Regex(
    r"(?:NOQUEUE|\w{6,20}): (?:milter-)?(?P<status>reject|discard|hold): (?P<what>[\w-]++) .*?"
    r"from \S*?(?:\[(?P<client>[\da-fA-F.:]++)\]|local)[:;] ?(?P<reason>[^;]*+)"
)
_TOO_LARGE = Regex(r"queue file size limit exceeded|message file too big")
_LOCAL_PART = Regex(r"(?<![^\s<(\"])[^\s<(\"@]++@")


@value_class
class Setting:
    name: str
    value: str  # with its continuation lines, and with references to other settings filled in
    place: Place

    def __str__(self) -> str:
        return f"`{self.name} = {self.value}` in {self.place.where}"


@value_class
class Table:
    type: str
    source: str
    setting: Setting

    @property
    def built(self) -> str:
        """The file that Postfix opens."""
        return self.source + _SUFFIXES.get(self.type, "")


@value_class
class Outcome:
    """What became of one message, or of one client's attempt to hand it over."""

    status: str  # sent, deferred, bounced, reject, discard or hold
    reason: str  # without the first half of any address
    relay: str  # NAME[ADDRESS]:PORT, or a transport such as local
    client: str  # its address; empty for mail from this machine's own programs
    line: Line

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """The longest stretch of the reason that holds no address."""
        return self.line.source.quote(max(re.split(r"<?@\S*+", self.reason), key=len))


def parse_settings(main: Text) -> dict[str, Setting]:
    """Those that main.cf sets. Of two lines for one, the later wins."""
    values: dict[str, str] = {}
    numbers: dict[str, int] = {}
    name = ""
    for number, line in enumerate(main.lines, 1):
        if assigned := _ASSIGNMENT.match(line):
            name = assigned[1]
            values[name], numbers[name] = assigned[2].strip(), number
        elif name and line[:1].isspace() and line.strip()[:1] not in ("", "#"):
            values[name] = f"{values[name]} {line.strip()}".strip()
    known = {"config_directory": "/etc/postfix", **values}
    return {name: Setting(name, _filled(value, known), Place(main, numbers[name])) for name, value in values.items()}


def _filled(value: str, known: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda reference: known.get(reference[1], reference[0]), value)


def tables_in(settings: Mapping[str, Setting]) -> list[Table]:
    """Without the caches, which Postfix makes by itself."""
    wanted = (setting for name, setting in settings.items() if not re.search("cache|address_verify", name))
    return [Table(kind, path, setting) for setting in wanted for kind, path in _TABLE.findall(setting.value)]


def submissions(now: Now) -> Reading[list[Line]]:
    """What sendmail and postdrop log. They run in their caller's unit, so it is not among Postfix's own lines."""
    asked = "journalctl -b -t postfix/sendmail -t postfix/postdrop -n 200 -o with-unit --utc --no-pager"
    return [line for line in parse_log((yield from read(asked)), now) if line.by]


def outcomes_in(lines: Sequence[Line]) -> Iterator[Outcome]:
    for line in lines:
        message = line.message[:1000]
        if refused := _REFUSAL.match(message):
            reason = f"{refused['what']} check" if refused["reason"].startswith("from=") else refused["reason"]
            yield Outcome(refused["status"], _LOCAL_PART.sub("@", reason), "", refused["client"] or "", line)
        elif delivered := _DELIVERY.search(message):
            is_thrown_away = delivered["status"] == "sent" and delivered["relay"] == "none"
            status = "discard" if is_thrown_away else delivered["status"]
            yield Outcome(status, _LOCAL_PART.sub("@", delivered["reason"]), delivered["relay"], "", line)
        elif too_large := _TOO_LARGE.search(message):
            yield Outcome("reject", too_large[0], "", "", line)
