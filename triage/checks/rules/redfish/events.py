"""The event log: what went wrong lately, and has not been put right since."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product

from triage.checks.engine import Reading, Rule, together
from triage.checks.facts.redfish import Health, Resource, slug
from triage.checks.facts.redfish_entries import (
    ENDED,
    TIMES,
    has_words,
    is_a_complaint,
    is_a_notice,
    is_resolved,
    severity,
    summary_of,
    time_of,
    wording,
)
from triage.checks.facts.redfish_log import LogReader
from triage.checks.facts.redfish_walk import MAX_PAGES, Bmc, Walk
from triage.checks.rulebook.board import BOARD_MACHINE_CHECK, MEMORY_UNCORRECTED
from triage.checks.rulebook.redfish import BMC_EVENT, BOARD_DANGER
from triage.checks.rules.redfish.proof import reported
from triage.core.models import Finding, Impact
from triage.core.text import plural

_CURRENT, _KEPT, _KEPT_IF_GRAVE = timedelta(days=1), timedelta(days=7), timedelta(days=30)
_MOST_FINDINGS = 20
_LIFECYCLE_PAGES = 3  # it holds every login, and its grave entries are in the SEL too
_OTHER_LOGS = re.compile(r"(?i)audit|journal|dump|postcode|hostlog|console|security|maintenance|diagnostic|^(sl|fdr)$")
_LIFECYCLE_LOG = re.compile(r"(?i)^lc(log)?$|life ?cycle")
_LIST_OF_FAULTS = re.compile(r"(?i)^(faultlist|activelog)$")  # the BMC removes an entry once it is put right
_PORT_DOWN = re.compile(r"(?i)^(?!.*\b(pcie?|upi|qpi|sas)\b).*\blinks? (is |are )?(down|failure)")
_RECOVERY = r"\b(ok|up|started|restored|regained|installed|inserted|closed|online|normal)\b"
_STATES = re.compile(
    rf"{_RECOVERY}|\b(link|failure|down|lost|removed|open|offline|is|was|in|from)\b|(de-?)?assert\w*|^\[\w+-\d{{4}}\]|\W"
)
_UNCORRECTED = re.compile(r"(?i)uncorrect|multi-?bit")
_MEMORY = re.compile(r"(?i)memory|dimm|\becc\b")
_GRAVE_IF_CRITICAL = {
    BOARD_MACHINE_CHECK: r"(?i)machine check|\b(ierr|caterr)\b",
    BOARD_DANGER: r"(?i)therm(al)? ?trip|thermal shutdown|\bsmoke\b|\b(liquid|coolant|water) leak"
    r"|\bleak (is |was )?detected|detected a leak",
}
_RULES = (BMC_EVENT, MEMORY_UNCORRECTED, *_GRAVE_IF_CRITICAL)


@dataclass(frozen=True)
class Entry:
    record: Resource
    age: timedelta
    stands: bool = False  # the BMC lists it as a present fault, however old

    @property
    def message(self) -> str:
        return summary_of(self.record)

    @property
    def sensor(self) -> str:
        """Empty unless the entry tells which part it is about."""
        if (number := self.record.number("SensorNumber")) is not None:
            return f"{self.record.text('SensorType')} {number}"
        origin = self.record.text("Links/OriginOfCondition/@odata.id", "OriginOfCondition/@odata.id")
        return origin if origin.strip("/").count("/") > 4 else ""  # a whole system or chassis is no part

    @property
    def is_critical(self) -> bool:
        return severity(self.record) is Health.CRITICAL

    @property
    def rule(self) -> Rule:
        said = f"{self.record.text('SensorType')} {self.message}"
        if _UNCORRECTED.search(said) and _MEMORY.search(said):
            return MEMORY_UNCORRECTED
        may_be_grave = self.is_critical or not self.record.text("Severity")
        grave = (rule for rule, words in _GRAVE_IF_CRITICAL.items() if may_be_grave and re.search(words, said))
        return next(grave, BMC_EVENT)

    @property
    def impact(self) -> Impact:
        if self.rule is not BMC_EVENT or _PORT_DOWN.search(self.message):  # iLO rates any unused port critical
            return self.rule.impact
        is_pressing = self.is_critical and (self.stands or self.age <= _CURRENT)
        return Impact.FAILURE_IMMINENT if is_pressing else self.rule.impact


def complaints(bmc: Bmc, owners: list[Resource], managers: list[Resource]) -> Reading[list[Entry]]:
    """The entries that still count, the gravest first."""
    walk = Walk(bmc, "event log")
    services = yield from walk.members(owners, "LogServices")
    logs = [log for log in services if log.links("Entries") and not _is(_OTHER_LOGS, log)]
    if not logs:
        walk.miss("The BMC shows no event log.", "Read it with `ipmitool sel elist`.")
        return []
    readers = [_reader_of(log, managers, walk) for log in logs]
    listings = yield from together(map(LogReader.records, readers, logs))
    bmc.case.describe("Event log", f"{plural(sum(map(len, listings)), 'record')} in {plural(len(logs), 'log')}")
    standing: list[Entry] = []
    for log, reader, records in zip(logs, readers, _without_copies(logs, listings), strict=True):
        standing += _standing(_newest_first(records, reader.now, walk, stands=_is(_LIST_OF_FAULTS, log)))
    listed = {entry.message for entry in standing if entry.stands}
    standing = [entry for entry in standing if entry.stands or entry.message not in listed]
    standing.sort(key=lambda entry: -entry.impact.level.rank)
    if len(standing) > _MOST_FINDINGS:
        walk.miss(f"Only the gravest {_MOST_FINDINGS} of {len(standing)} events are shown.")
    return standing[:_MOST_FINDINGS]


def logged_fault(entry: Entry, of_parts: Sequence[Finding]) -> Finding:
    """Short of an emergency, it joins the finding of the part that it names."""
    record = entry.record
    said = entry.message
    caused_by = [finding.key for finding in of_parts if _names(said, finding)] if entry.rule is BMC_EVENT else []
    source = "Message" if record.text("Message") else "MessageId"
    proof = ("Severity", "Created", "EventTimestamp", source, "SensorType")
    cause = reported(record, *proof, summary=said, caused_by=caused_by)
    subject = slug(f"{record.text(source)[:64]} {record.text('SensorType')} {record.value('SensorNumber') or ''}")
    name = "the machine" if entry.rule is MEMORY_UNCORRECTED else "machine"
    return entry.rule.finding(subject, cause, impact=entry.impact, name=name)


def _is(kind: re.Pattern[str], log: Resource) -> bool:
    """By its id, unless that is a mere number, as Supermicro's Log1 is."""
    is_numbered = re.fullmatch(r"(?i)(log)?\d*", log.text("Id"))
    return bool(kind.search(log.text("Name" if is_numbered else "Id")))


def _reader_of(log: Resource, managers: list[Resource], walk: Walk) -> LogReader:
    # Entries are stamped by the BMC's clock, which may be years out.
    clocks = (time_of(clock, ("DateTime",)) for clock in (log, *managers))
    now = next(filter(None, clocks), datetime.now(UTC))
    span = timedelta.max if _is(_LIST_OF_FAULTS, log) else _KEPT_IF_GRAVE
    return LogReader(walk, now, span, _LIFECYCLE_PAGES if _is(_LIFECYCLE_LOG, log) else MAX_PAGES)


def _without_copies(logs: list[Resource], listings: list[list[Resource]]) -> Iterator[list[Resource]]:
    """Dell's lifecycle log repeats the SEL, and iLO's bare ids the IML. Only the original tells of a repair."""
    messages: set[str] = set()
    words_at: dict[tuple[datetime | None, Rule], set[str]] = defaultdict(set)
    for log, records in zip(logs, listings, strict=True):
        for record in () if _is(_LIFECYCLE_LOG, log) else filter(has_words, records):
            messages.add(f"{record.text('Created')[:10]} {wording(record)}")
            if is_resolved(record) or (is_a_complaint(record) and not is_a_notice(record)):
                # An entry that is still open stands for no copy that tells of another emergency.
                rules = _RULES if is_resolved(record) else (BMC_EVENT, _rule_of(record))
                for name, rule in product(TIMES, rules):
                    words_at[time_of(record, (name,)), rule] |= _nouns(record)

    def is_copy(record: Resource, log: Resource) -> bool:
        if has_words(record):
            return _is(_LIFECYCLE_LOG, log) and f"{record.text('Created')[:10]} {wording(record)}" in messages
        return bool((when := time_of(record)) and words_at[when, _rule_of(record)] & _nouns(record))

    for log, records in zip(logs, listings, strict=True):
        yield [record for record in records if not is_copy(record, log)]


def _rule_of(record: Resource) -> Rule:
    return Entry(record, timedelta()).rule


def _nouns(record: Resource) -> set[str]:
    return set(re.findall(r"\b(?!fail|error|status|system|server|detect)[a-z]{3,}", wording(record).lower()))


def _newest_first(records: list[Resource], now: datetime, walk: Walk, *, stands: bool) -> list[Entry]:
    entries = []
    for record in records:
        if when := time_of(record):
            was_set_back = when - now > _CURRENT  # then the BMC's clock cannot tell the entry's age
            entries.append(Entry(record, (datetime.now(UTC) if was_set_back else now) - when, stands))
        elif stands:
            entries.append(Entry(record, timedelta(), stands))
        elif is_a_complaint(record) and not is_resolved(record):
            is_grave = _rule_of(record) is not BMC_EVENT
            if is_grave or not is_a_notice(record):
                walk.miss(f"The entry `{summary_of(record)}` has no date, so it may be old.")
            if is_grave:  # too much so to pass for health, or to power on over
                record.source.mark_unparsed(f"no date for {summary_of(record)}")
    return sorted(entries, key=lambda entry: (-entry.age, entry.record.text("Id").zfill(20)), reverse=True)


def _standing(entries: list[Entry]) -> Iterator[Entry]:
    """The latest of each complaint, unless it is old, a mere notice, or withdrawn by a later entry."""
    recovered_sensors, seen = set(), set()
    ended: dict[str, set[str]] = defaultdict(set)  # the sensors, by the gist of what they withdrew
    for entry in entries:
        record, message = entry.record, entry.message
        kind = entry.sensor, message, record.text("Message", "MessageId")  # two bare ids may have the same wording
        if entry.age > _KEPT_IF_GRAVE and not entry.stands:
            return
        if not is_a_complaint(record):
            if entry.sensor:
                recovered_sensors.add(entry.sensor)
            if ENDED.search(message) or re.search(_RECOVERY, message.lower()):
                ended[_gist(message)].add(entry.sensor)
        elif not is_resolved(record) and kind not in seen:
            withdrawers = ended[_gist(message)]
            is_withdrawn = "" in withdrawers if entry.sensor else bool(withdrawers)  # never by another sensor
            is_over = entry.sensor in recovered_sensors or is_withdrawn or entry.age > _KEPT
            did_damage = entry.rule is not BMC_EVENT  # which is not undone when its sensor falls quiet
            if did_damage or ((entry.stands or not is_over) and not is_a_notice(record)):
                seen.add(kind)
                yield entry


def _gist(message: str) -> str:
    """What a complaint and its withdrawal have in common."""
    return _STATES.sub("", message.lower())


def _names(message: str, finding: Finding) -> bool:
    """Whether the message names the part that the finding is about."""
    part = _words(finding.key.rpartition("/")[2])
    return len(part) > 3 and f" {part} " in f" {_words(message)} "


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", text.lower()))
