"""nginx's error log."""

import re
from datetime import datetime, timedelta

from triage.checks.engine import Output, Reading, command, gather, lines_of, read, read_batched
from triage.checks.facts.directives import Tree
from triage.checks.facts.paths import is_plain
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

ENTRY = r"^(\d{4}/\d\d/\d\d [\d:]{8}) \[(\w++)\] \d++#\d++:"
_PART_OF_A_HEADING = Regex(r"^\d{4}/\d\d/|\[(?:emerg|alert|crit|error)\] \d++#")
_ABOUT = "nginx's error log"
RECENT = 1800  # seconds
_STAMP = "%Y/%m/%d %H:%M:%S"
_LONGEST = 2000


@value_class
class Logged:
    time: str
    level: str
    text: str  # with the lines that continue it
    line: str
    source: Output

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.source.quote(self.line)

    @property
    def message(self) -> str:
        return re.sub(r"^\*\d+ |, client: .*", "", self.text)

    @property
    def upstream(self) -> str:
        """HOST:PORT, or the path of a socket."""
        return self._part(r'upstream: "\w+://(?:unix:)?(/[^:"]+|[^/"]+)')

    @property
    def path(self) -> str:
        return self._part(r'"(/[^"]*)"').rstrip("/")

    @property
    def host(self) -> str:
        """As the request named it."""
        return self._part(r', host: "([^"]+)"')

    @property
    def server(self) -> str:
        """The first name of the site."""
        return self._part(r", server: ([^,]++)")

    @property
    def page(self) -> str:
        return self._part(r', request: "[A-Z]++ (/[^\s?"]*+)')

    @property
    def is_denial(self) -> bool:
        return re.search(r'" (?:failed|is forbidden) \(13: ', self.text) is not None

    def _part(self, pattern: str) -> str:
        found = re.search(pattern, self.text)
        return found[1] if found else ""


def parse_error_log(output: Output) -> list[Logged]:
    """An entry runs on over several lines where an application logs through nginx, or a mail program wrapped it."""
    entries: list[tuple[re.Match[str], list[str]]] = []
    for line in map(str.strip, lines_of(output.seen)):
        if heading := re.match(ENTRY, line):
            entries.append((heading, [line[heading.end() :]]))
        elif _PART_OF_A_HEADING.search(line):
            output.mark_unparsed(line)
        elif entries and not line.startswith("==> "):  # with which tail names the next file
            _, parts = entries[-1]
            parts.append(line)
    return [
        Logged(heading[1], heading[2], _shortened(" ".join(parts).strip()), heading.string, output)
        for heading, parts in entries
    ]


def _shortened(text: str) -> str:
    """The request is named at the end, after however long a trace."""
    message, mark, request = text.rpartition(", client: ")
    return message[:_LONGEST] + mark + request[:_LONGEST]


def recent_errors(config: Tree) -> Reading[list[Logged]]:
    """The newest first. They are the last lines of each log, so they never show that something did not happen."""
    named = {log.value for log in config.top.within("error_log") if is_plain(log.value)}
    paths = sorted(path for path in named if not path.startswith("/dev/")) or ["/var/log/nginx/error.log"]
    clock, tails = yield from gather(
        read(command("date", f"+{_STAMP}"), about=_ABOUT), read_batched("tail -n 40", paths, about=_ABOUT)
    )
    try:
        since = (datetime.strptime(clock.seen.strip(), _STAMP) - timedelta(seconds=RECENT)).strftime(_STAMP)
    except ValueError:
        clock.mark_unanswered()
        return []
    entries = []
    for tail in tails:
        if "Permission denied" in tail.stderr:
            tail.mark_unanswered()
        entries += [entry for entry in parse_error_log(tail) if entry.time >= since]
    return sorted(entries, key=lambda entry: entry.time)[::-1]
