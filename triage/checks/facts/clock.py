"""What timedatectl, chronyc and ntpq say about the clock."""

import re

from triage.checks.engine import Output
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

SYNCHRONISED = r"^ *+(?:System clock synchronized: |NTP synchronized: |NTPSynchronized=)(yes|no)\b"
SOURCES = r"^(?:MS Name/IP address| *+remote ++refid ++st ).*"
_SERVICE = r"^ *+(?:NTP service: |NTP enabled: |Network time on: |systemd-timesyncd.service active: |NTP=)(\S+)"
_SOURCE_ROW = Regex(r".{0,200}(?:\+/- *+\d++\w++|(?: ++[-+]?[\d.]++\w{0,2}){4})")


@value_class
class Clock:
    synchronised: bool
    evidence: tuple[Evidence, ...]
    service: str = "active"  # the state of the NTP client; n/a if systemd knows of none
    seconds_fast: float = 0


def parse_timedatectl(output: Output) -> Clock | None:
    if not (state := re.search(SYNCHRONISED, output.seen, re.MULTILINE)):
        return None
    if service := re.search(_SERVICE, output.seen, re.MULTILINE):
        return Clock(state[1] == "yes", output.quote(state[0], service[0]), service[1])
    return Clock(state[1] == "yes", output.quote(state[0]), "n/a")


def parse_tracking(output: Output) -> Clock | None:
    if not (leap := re.search(r"^Leap status *+: (Normal|Insert|Delete|Not).*", output.seen, re.MULTILINE)):
        return None
    offset_line = next((line for line in output.seen_lines() if line.startswith("System time")), "")
    seconds_fast = 0.0
    if offset := re.match(r"System time *+: (\d+\.\d+) seconds (fast|slow)", offset_line):
        seconds_fast = float(offset[1]) if offset[2] == "fast" else -float(offset[1])
    elif offset_line:
        output.mark_unparsed(offset_line)
    return Clock(leap[1] != "Not", output.quote(leap[0], offset_line), seconds_fast=seconds_fast)


def parse_sources(output: Output) -> Clock | None:
    """The tables of chronyc and ntpq, where a star marks the source in use."""
    if not (header := re.search(SOURCES, output.stdout, re.MULTILINE)):
        return None
    rows = [line for line in output.stdout[header.end() :].splitlines() if re.search(r"\d|^\W?\*", line)]
    for row in rows:
        if not _SOURCE_ROW.fullmatch(row) and not re.match(r"\w[\w ()]*+: ", row):  # or a line of `chronyc tracking`
            output.mark_unparsed(row)
    in_use = any(re.match(r"[\^=#]?\*|o\S+ ++\.\w+\. ", row) for row in rows)
    return Clock(in_use, output.quote(*rows[:3] or [header[0]]))
