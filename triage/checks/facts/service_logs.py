"""The end of each service's logs. Only the end is read, so they never show that something did not happen."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Output, Reading, command, gather, lines_of, once, read, read_batched, together
from triage.checks.facts.files import File
from triage.checks.facts.log import Line, Log
from triage.checks.facts.log_files import log_files
from triage.checks.facts.log_lines import JUST_NOW, parse_log
from triage.checks.facts.log_stamps import Now, target_time
from triage.checks.facts.services import Service, services

DAY = 86400
_ABOUT = "service logs"
_JOURNAL_LINES = 4000
_JOURNAL = f"journalctl -b -n {_JOURNAL_LINES} -o with-unit --utc --no-pager"
_JOURNAL_ROUNDS = 4
_LONG_ENOUGH = 900  # seconds that the journal's end must cover
_MOST_TAILS = 32  # beyond that, files share a read and its bytes
_TAIL_BYTES = 128 * 1024
_LEAST_BYTES = 4096
_UNDATED_LINES = 200
# PostgreSQL begins each further line of a statement or a value with a tab. Few such lines are its own words.
WITHOUT_ROWS = (
    "sed -E '/STATEMENT:  |DETAIL:  (Key|Failing row|[Pp]arameters)|CONTEXT:  (COPY|(unnamed )?portal)/d; "
    r"/(statement|execute [^ ]*): /d; /^\t(Connection matched|PL.pgSQL|Is the server)/!{/^\t/d;}'"
)


def recent_logs(service: Service) -> Reading[list[Log]]:
    """Its journal or its container's output, and each of its files that was written to within a day.

    A log's name is its path, or else the service's. Every line has an age. Checks that ask share the reads.
    """
    return (yield from logs_of([service])).get(service.name, [])


def logs_of(wanted: Sequence[Service], within: float = DAY) -> Reading[dict[str, list[Log]]]:
    """`recent_logs` for any number of services, by name. Files that have been quiet for longer are not read."""
    if not wanted:
        return {}
    everything, now = yield from gather(services(), target_time())
    if now is None:
        return {}
    journals, files, outputs = yield from gather(
        _journals({_unit_of(service) for service in wanted} - {""}, now),
        _files(wanted, everything.seen, now, within),
        together(_output_of(service, now) for service in wanted),
    )
    found = {}
    for service, output in zip(wanted, outputs, strict=True):
        own = Log(service.name, output or journals.get(_unit_of(service), []))
        found[service.name] = [log for log in (own, *files.get(service.name, [])) if log.lines]
    return found


def journal_lines(now: Now) -> Reading[list[Line]]:
    """The end of the journal, with every unit's lines. `logs_of` makes the same read."""
    return _journal_lines((yield from read(_JOURNAL, about=_ABOUT)), now)


def _unit_of(service: Service) -> str:
    return service.processes[0].unit if service.software == "supervisor" else service.unit


def _output_of(service: Service, now: Now) -> Reading[list[Line]]:
    if not service.container:
        return []
    asked = command(service.engine, "logs", "--timestamps", "--tail", 500, service.container)
    output = yield from read(f"{asked} 2>&1", about=_ABOUT)
    if not output.ok:
        output.mark_unanswered()
        return []
    return _never_ahead(parse_log(output, now, wrapped=True))


def _journals(units: set[str], now: Now) -> Reading[dict[str, list[Line]]]:
    """One read serves every unit. If a few have crowded the others out, it is made again without them."""
    found: dict[str, list[Line]] = {}
    outputs = [(yield from read(_JOURNAL, about=_ABOUT))] if units else []
    for rounds_left in reversed(range(_JOURNAL_ROUNDS)):
        crowded: set[str] = set()
        for output in outputs:
            lines = _journal_lines(output, now)
            found |= _by_unit(lines, units)
            if len(lines_of(output.seen)) >= _JOURNAL_LINES and lines and lines[0].age < _LONG_ENOUGH:
                counts = Counter(line.by for line in lines)
                crowded |= {unit for unit, count in counts.items() if count * 20 > len(lines)} | {""}
                if not rounds_left:
                    output.mark_unanswered(why=f"reaches back only {lines[0].age:.0f} s, since so much is logged")
        if not crowded or not rounds_left:
            break
        units = units - crowded
        outputs = yield from read_batched(_JOURNAL, (f"_SYSTEMD_UNIT={unit}" for unit in sorted(units)), about=_ABOUT)
    return found


def _journal_lines(output: Output, now: Now) -> list[Line]:
    if output.denied or not output.ok:
        output.mark_unanswered("systemd")
    # Several checks ask, and each needs lines that lead back to its own copy of the read.
    return [replace(line, source=output) for line in once([output], _parse_journal, output, now)]


def _parse_journal(output: Output, now: Now) -> list[Line]:
    return _never_ahead([line for line in parse_log(output, now) if line.by])


def _by_unit(lines: Sequence[Line], units: set[str]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {}
    for line in lines:
        if line.by in units:
            found.setdefault(line.by, []).append(line)
    return found


def _files(
    wanted: Sequence[Service], everything: Sequence[Service], now: Now, within: float
) -> Reading[dict[str, list[Log]]]:
    known = yield from log_files(everything)
    fresh = {
        service.name: [file for file in known.get(service.name, []) if now.time - file.modified <= within]
        for service in wanted
    }
    files = [file for own in fresh.values() for file in own]
    share = max(math.ceil(len(files) / _MOST_TAILS), 1)
    tails = yield from together(_tails(files[start : start + share], now) for start in range(0, len(files), share))
    logs = {log.name: log for group in tails for log in group}
    return {name: [logs[file.path] for file in own if file.path in logs] for name, own in fresh.items()}


def _tails(files: Sequence[File], now: Now) -> Reading[list[Log]]:
    size = max(_TAIL_BYTES // len(files), _LEAST_BYTES)
    asked = command("tail", "-v", "-c", size, *(file.path for file in files))
    if re.search("postgres|pgsql", asked):
        asked += f" | {WITHOUT_ROWS}"
    output = yield from read(asked, about=_ABOUT, timeout=10)
    if "Permission denied" in output.stderr:
        output.mark_unanswered()
    awaited = {f"==> {file.path} <==": file for file in files}
    parts: dict[File, list[str]] = {}
    part: list[str] = []
    for line in output.seen_lines():
        if line in awaited:
            part = parts[awaited.pop(line)] = []
        else:
            part.append(line)
    # The first line of a tail has lost its beginning.
    return [
        Log(file.path, _dated(output, part[1:] if file.size > size else part, file, now))
        for file, part in parts.items()
    ]


def _dated(output: Output, part: Sequence[str], file: File, now: Now) -> list[Line]:
    """The file's own time shows in which zone it was written, and dates what follows its last stamp."""
    quiet = max(now.time - file.modified, JUST_NOW)
    lines = parse_log(output, now, part)
    if not lines or not lines[-1].age:
        return [replace(line, age=quiet) for line in lines[-_UNDATED_LINES:]]
    lag = lines[-1].age - quiet
    is_in_utc = now.offset and abs(lag - now.offset) < 60
    if is_in_utc or lag < -1500:
        lines = parse_log(output, Now(now.time, now.offset - round(lag / 900) * 900), part)
    stamped = (index for index in reversed(range(len(lines))) if _begins_with_a_stamp(lines[index], now))
    undated = next(stamped, len(lines)) + 1
    if not all(line.continues for line in lines[undated:]):
        lines[undated:] = [replace(line, age=quiet) for line in lines[undated:][-_UNDATED_LINES:]]
    return _never_ahead([line for line in lines if line.age])


def _begins_with_a_stamp(line: Line, now: Now) -> bool:
    return bool(parse_log(line.source, now, [line.printed])[0].age)


def _never_ahead(lines: Sequence[Line]) -> list[Line]:
    """The clock was read a moment before the log."""
    return [line if line.age > 0 else replace(line, age=JUST_NOW) for line in lines]
