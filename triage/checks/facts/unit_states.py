"""The states of services, as systemd, OpenRC and supervisord list them."""

import json
import re

from triage.checks.engine import Fact, Output, Reading, read
from triage.checks.facts.processes import HEALTH_CHECK
from triage.checks.facts.units import NAME, Unit
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_LIST = "systemctl list-units --type=service,socket,timer,path,mount --plain --no-legend --full --no-pager"
_LOAD = "loaded|not-found|masked|bad-setting|error|merged|stub"
_ACTIVE = "active|inactive|failed|activating|deactivating|reloading|refreshing|maintenance"
_ANY_NAME = r"[^\s.]\S{0,300}\.(?:service|socket|timer|path|mount|automount|swap|scope|target|slice|device)"
ROW = rf"^[^\w\n]{{0,4}}?(?<!\S)({_ANY_NAME}) ++({_LOAD}) ++(\S++) ++(\S++)"
_PART_OF_A_ROW = Regex(
    rf"^\W{{0,4}}{_ANY_NAME}(?: *$| ++(?:loaded|[a-z-]++ *$|[a-z-]++ ++(?:{_ACTIVE}) ))|\b(?:{_LOAD}) ++(?:{_ACTIVE})\b"
    r"|^ *+(?:failed ++failed|(?:activating ++)?auto-restart)\b"
)
COUNT = r"^ *+(\d{1,9}) loaded units listed"
_PREFIX = r"(?:[^\w\n]{0,40}|.{0,80}[|:>\]] *)"  # an indent, a frame, or what a script puts before each line
HEADING = rf"^(?:\W{{0,12}}|.{{0,80}}[*\u25cf\u25cb\xd7] )({NAME})(?: - .*)?\n{_PREFIX}Loaded: "
_ACTIVE_LINE = Regex(
    rf"^{_PREFIX}Active:(?: (\w++))?(?: \(([a-z][^)\n]*+)\))?(?: \(Result: ([\w-]++))?.*", re.MULTILINE
)
OPENRC = r"^ ?([\w.@-]++) ++\[ *+(started|stopped|crashed|failed|starting|stopping|inactive|scheduled)\b.*\]$"
SUPERVISOR = r"^([\w.:@-]++) ++(RUNNING|STOPPED|STOPPING|STARTING|EXITED|FATAL|BACKOFF)(?: {2,}+\S.*)?$"
_PART_OF_THEIR_ROWS = Regex(r" ?[\w.@-]++ ++\[|[\w.:@-]++ {2,}+[A-Z]{2,}+(?!\S)| *+(?:\[ *+\w|FATAL|BACKOFF)")


@value_class
class State:
    """In systemd's words. What the tool did not say is empty."""

    name: str
    evidence: tuple[Evidence, ...]
    active: str
    sub: str = ""
    load: str = ""
    result: str = ""
    restarts: int = 0


def state_of(unit: Unit) -> State:
    if unit["ActiveState"] and not re.fullmatch(_ACTIVE, unit["ActiveState"]):
        unit.output.mark_unparsed(f"ActiveState={unit['ActiveState']}")
    if not re.fullmatch(r"[0-9]*", unit["NRestarts"]):
        unit.output.mark_unparsed(f"NRestarts={unit['NRestarts']}")
    active = unit["ActiveState"] or ("" if unit["Result"] in ("", "success") else "failed")
    evidence = unit.quote("Id", "LoadState", "ActiveState", "SubState", "Result", "NRestarts")
    return State(
        unit.name, evidence, active, unit["SubState"], unit["LoadState"], unit["Result"], unit.number("NRestarts")
    )


def listed_units() -> Reading[Fact[dict[str, State]]]:
    listing = yield from read(_LIST, about="services")
    states = parse_listing(listing).seen
    return Fact({name: state for name, state in states.items() if not re.match(HEALTH_CHECK, name)}, [listing])


def parse_listing(listing: Output) -> Fact[dict[str, State]]:
    """From `systemctl list-units`, as text or JSON. By name."""
    states = {}
    if re.match(r"\s*+\[\s*+[{\]]", listing.seen):
        for row in json.loads(listing.stdout):
            evidence = listing.quote(json.dumps(row["unit"]))
            states[row["unit"]] = State(row["unit"], evidence, row["active"], row["sub"], row.get("load", ""))
        return Fact(states, [listing])
    for line in listing.seen_lines():
        row, count = re.match(ROW, line), re.match(COUNT, line)
        is_cut_short = row and row[3] == "activating" and row.end() == len(line.rstrip()) and row[4] != "auto-restart"
        if row and re.fullmatch(_ACTIVE, row[3]) and not is_cut_short:
            states[row[1]] = State(row[1], listing.quote(line), row[3], row[4], row[2])
        elif _PART_OF_A_ROW.search(line[:1000]) or (count and int(count[1]) > len(states)):
            listing.mark_unparsed(line)
    return Fact(states, [listing])


def parse_status(status: Output) -> list[tuple[State, str]]:
    """From `systemctl status`: each unit's state, and its text from the word after `Loaded:`."""
    before, *parts = re.split(HEADING, status.stdout, flags=re.MULTILINE)
    found, strays = [], list(_ACTIVE_LINE.finditer(before))
    for name, block in zip(parts[::2], parts[1::2], strict=True):
        line, *others = [*_ACTIVE_LINE.finditer(block), None]
        strays += filter(None, others)
        if line is None:
            status.mark_unparsed(f"Loaded: {block}".partition("\n")[0])
            continue
        active, sub, result = line.groups("")
        if not re.fullmatch(_ACTIVE, active) or (active == "activating" and not sub):
            strays.append(line)
        if not result and "status=0/SUCCESS" in block:
            result = "success"
        if active == "inactive" and re.search(r"\(Result: (?!success)", line[0]):
            active = "failed"  # older versions say so only here
        load, restarts = block.partition(" ")[0], block.count("Scheduled restart job")
        found.append((State(name, status.quote(line[0]), active, sub, load, result, restarts), block))
    for stray in strays:
        status.mark_unparsed(stray[0])
    return found


def parse_other_managers(listing: Output) -> list[State]:
    """From `rc-status` or `supervisorctl status`."""
    states = []
    for line in listing.seen_lines():
        if row := re.match(OPENRC, line) or re.match(SUPERVISOR, line):
            active = "failed" if row[2] in ("crashed", "failed", "FATAL") else ""
            states.append(State(row[1], listing.quote(line), active, "auto-restart" if row[2] == "BACKOFF" else ""))
        elif _PART_OF_THEIR_ROWS.match(line):
            listing.mark_unparsed(line)
    return states
