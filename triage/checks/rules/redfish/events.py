"""The event log: what went wrong lately, and has not been put right since."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from triage.checks.engine import Reading, Rule, together
from triage.checks.facts.redfish import Health, Resource, slug
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.board import BOARD_MACHINE_CHECK, MEMORY_UNCORRECTED
from triage.checks.rulebook.redfish import BMC_EVENT, BOARD_DANGER
from triage.checks.rules.redfish.proof import reported
from triage.core.models import Finding, Impact
from triage.core.text import plural

_CURRENT, _KEPT, _KEPT_IF_GRAVE = timedelta(days=1), timedelta(days=7), timedelta(days=30)
_MOST_FINDINGS = 20
_OTHER_LOGS = re.compile(r"(?i)audit|journal|dump|postcode|hostlog|console|security|^lclog$|^sl$")
_NOT_HARDWARE = re.compile(r"(?i)\b(log ?(in|on|out)|password|authenticat\w+|licen[sc]e|session)\b")
_ENDED = re.compile(r"(?i)\bde-?assert")
_UNCORRECTED = re.compile(r"(?i)uncorrect|multi-?bit")
_MEMORY = re.compile(r"(?i)memory|dimm|\becc\b")
_GRAVE_IF_CRITICAL = {
    BOARD_MACHINE_CHECK: r"(?i)machine check|\b(ierr|caterr)\b",
    BOARD_DANGER: r"(?i)therm(al)? ?trip|thermal shutdown|\bsmoke\b|\b(liquid|coolant|water) leak"
    r"|\bleak (is |was )?detected",
}


@dataclass(frozen=True)
class Entry:
    record: Resource
    age: timedelta

    @property
    def message(self) -> str:
        return self.record.text("Message", "MessageId")

    @property
    def sensor(self) -> str:
        """Empty unless the entry tells which part it is about."""
        if (number := self.record.number("SensorNumber")) is not None:
            return f"{self.record.text('SensorType')} {number}"
        origin = self.record.text("Links/OriginOfCondition/@odata.id", "OriginOfCondition/@odata.id")
        return origin if origin.strip("/").count("/") > 4 else ""  # a whole system or chassis is no part

    @property
    def is_critical(self) -> bool:
        return self.record.rating("Severity") is Health.CRITICAL

    @property
    def rule(self) -> Rule:
        said = f"{self.record.text('SensorType')} {self.message}"
        if _UNCORRECTED.search(said) and _MEMORY.search(said):
            return MEMORY_UNCORRECTED
        grave = (rule for rule, words in _GRAVE_IF_CRITICAL.items() if self.is_critical and re.search(words, said))
        return next(grave, BMC_EVENT)

    @property
    def impact(self) -> Impact:
        is_pressing = self.rule is BMC_EVENT and self.is_critical and self.age <= _CURRENT
        return Impact.FAILURE_IMMINENT if is_pressing else self.rule.impact


def complaints(bmc: Bmc, owners: list[Resource], managers: list[Resource]) -> Reading[list[Entry]]:
    """The entries that still count, the gravest first."""
    walk = Walk(bmc, "event log")
    services = yield from walk.members(owners, "LogServices")
    logs = [log for log in services if log.links("Entries") and not _OTHER_LOGS.search(log.text("Id", "Name"))]
    if not logs:
        walk.miss("The BMC shows no event log.", "Read it with `ipmitool sel elist`.")
        return []
    listings = yield from together(walk.members([log], "Entries") for log in logs)
    bmc.case.describe("Event log", f"{plural(sum(map(len, listings)), 'record')} in {plural(len(logs), 'log')}")
    standing: list[Entry] = []
    for log, records in zip(logs, listings, strict=True):
        # Entries are stamped by the BMC's clock, which may be years out.
        now = next(filter(None, (_time(clock.text("DateTime")) for clock in (log, *managers))), datetime.now(UTC))
        standing += _standing(_newest_first(records, now, walk))
    standing.sort(key=lambda entry: -entry.impact.level.rank)
    if len(standing) > _MOST_FINDINGS:
        walk.miss(f"Only the gravest {_MOST_FINDINGS} of {len(standing)} events are shown.")
    return standing[:_MOST_FINDINGS]


def logged_fault(entry: Entry, of_parts: Sequence[Finding]) -> Finding:
    """Short of an emergency, it joins the finding of the part that it names."""
    record = entry.record
    said = record.text("Message", "MessageId", "EntryCode", "Name")
    caused_by = [finding.key for finding in of_parts if _names(said, finding)] if entry.rule is BMC_EVENT else []
    proof = ("Severity", "Created", "EventTimestamp", "Message", "SensorType")
    cause = reported(record, *proof, summary=said, caused_by=caused_by)
    subject = slug(f"{entry.message[:64]} {record.text('SensorType')} {record.value('SensorNumber') or ''}")
    name = "the machine" if entry.rule is MEMORY_UNCORRECTED else "machine"
    return entry.rule.finding(subject, cause, impact=entry.impact, name=name)


def _newest_first(records: list[Resource], now: datetime, walk: Walk) -> list[Entry]:
    entries = []
    for record in records:
        if when := _time(record.text("EventTimestamp", "Created")):
            entries.append(Entry(record, now - when))
        elif _is_a_complaint(record) and not _is_resolved(record):
            walk.miss(f"The entry `{record.text('Message', 'Id')}` has no date, so it may be old.")
            if Entry(record, timedelta()).rule is not BMC_EVENT:  # too grave to pass for health, or to power on over
                record.source.mark_unparsed(f"no date for {record.text('Message', 'Id')}")
    return sorted(entries, key=lambda entry: (-entry.age, entry.record.text("Id").zfill(20)), reverse=True)


def _standing(entries: list[Entry]) -> Iterator[Entry]:
    """The latest of each complaint, unless it is old or a later entry withdraws it."""
    recovered_sensors, ended, seen = set(), set(), set()
    for entry in entries:
        if entry.age > _KEPT_IF_GRAVE:
            return
        if not _is_a_complaint(entry.record):
            if entry.sensor:
                recovered_sensors.add(entry.sensor)
            if _ENDED.search(entry.message):
                ended.add(_gist(entry.message))
        elif not _is_resolved(entry.record) and (entry.sensor, entry.message) not in seen:
            is_over = entry.sensor in recovered_sensors or _gist(entry.message) in ended or entry.age > _KEPT
            did_damage = entry.rule is not BMC_EVENT  # which is not undone when its sensor falls quiet
            if did_damage or not (is_over or _NOT_HARDWARE.search(entry.message)):
                seen.add((entry.sensor, entry.message))
                yield entry


def _is_a_complaint(record: Resource) -> bool:
    has_ended = _ENDED.search(f"{record.text('EntryCode')} {record.text('Message')}")
    return record.rating("Severity") >= Health.WARNING and not has_ended


def _is_resolved(record: Resource) -> bool:
    return record.value("Resolved") is True or record.value("Oem/Hpe/Repaired") is True


def _gist(message: str) -> str:
    return re.sub(r"(de-?)?assert\w*|\W", "", message.lower())


def _names(message: str, finding: Finding) -> bool:
    """Whether the message names the part that the finding is about."""
    part = _words(finding.key.rpartition("/")[2])
    return len(part) > 3 and f" {part} " in f" {_words(message)} "


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", text.lower()))


def _time(text: str) -> datetime | None:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        return None
    return when if when.tzinfo else when.replace(tzinfo=UTC)
