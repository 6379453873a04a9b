"""The process table, without Triage's own processes."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from triage.checks.engine import Fact, Output, Reading, once, read
from triage.checks.facts.amounts import amount_in
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

Key = TypeVar("Key")
Member = TypeVar("Member")

_PS = "ps -eww -o pid,ppid,stat,ni,pcpu,rss,etimes,user:32,unit:128,args | tr -s ' ' | cut -c 1-240"
_PLAIN_PS = "ps -A -o pid,ppid,stat,nice,rss,etime,user,args | tr -s ' ' | cut -c 1-240"  # BusyBox, or no systemd
HEADER = r"^[ \w%]{0,60}\bPID [ \w%+/]{0,200}(?:COMMAND|CMD)(?>(?: ++%?[A-Z]++)*) *+$"
TOP_SUMMARY = r"^(?:top - \d|(?:Tasks|Threads): ++\d++ total|%?Cpu[(\d]|\wiB (?:Mem|Swap) ?:|Mem: \d++K used)"
_DATE = Regex(r"\b[A-Z][a-z]{2} (?:[A-Z][a-z]{2} ++\d\d? [\d:]{8} \d{4}| ?\d\d?)\b")  # one column, with spaces
_TREE_BRANCH = Regex(r"^[| ]*+(?:\\_|`-) ")
_SHELL = Regex(r"(?:ba|da|a|z)?sh")
_INTERPRETER = Regex(rf"{_SHELL.pattern}|python[\d.]*|perl|ruby|node|php[\d.]*")
HEALTH_CHECK = r"[0-9a-f]{64}[.-]"  # Podman runs each in a passing unit, which it names after the container
# Restarting these would not end a process that was merely started from them, or would end much else.
_HOSTS_OTHERS = Regex(
    r"(?:sshd?|dropbear|crond?|anacron|atd|user|dbus|dbus-broker|\S*getty|docker|containerd|kubelet|k3s|libvirtd"
    r"|supervisord?|rc-local|cloud-final)[@.]"
)


@value_class
class Process:
    """What a pasted table has no column for is 0, or empty."""

    pid: int
    parent: int
    state: str
    nice: int
    cpu: float  # percent of one core, over its whole life
    memory: int
    age: int
    user: str
    unit: str
    command: str
    is_kernel_thread: bool
    evidence: tuple[Evidence, ...]

    @property
    def program(self) -> str:
        first = self.command.split()[0]
        return first.strip("[]") if first.startswith("[") else posixpath.basename(first).strip("-:")

    @property
    def is_shell(self) -> bool:
        return _SHELL.fullmatch(self.program) is not None

    @property
    def script(self) -> str:
        """The path of the script that it runs, if it is an interpreter."""
        operand = next((word for word in self.command.split()[1:3] if not word.startswith("-")), "")
        return operand if _INTERPRETER.fullmatch(self.program) and operand.startswith("/") else ""

    @property
    def name(self) -> str:
        """The program, or the script that an interpreter runs."""
        return posixpath.basename(self.script) if self.script else self.program

    @property
    def service(self) -> str:
        """The unit whose restart replaces this process and little else, if there is one."""
        own = re.fullmatch(r"\w[\w@:.\\-]*\.service", self.unit) and not _HOSTS_OTHERS.match(self.unit)
        return self.unit if own and not re.match(HEALTH_CHECK, self.unit) else ""

    @property
    def subject(self) -> str:
        """What findings call it from one run to the next."""
        return self.service or self.name

    def __str__(self) -> str:
        owner = self.unit if self.unit.endswith(".service") else self.user
        return f"{self.name} (PID {self.pid}, {owner})" if owner else f"{self.name} (PID {self.pid})"


Processes = Mapping[int, Process]  # by PID


def processes() -> Reading[Fact[Processes]]:
    listing = yield from read(_PS, about="processes")
    if not (listing.timed_out or listing.cut) and "PID" not in listing.seen[:20]:
        listing = yield from read(_PLAIN_PS, about="processes")
    if (table := once([listing], _table_in, listing)) is None:
        listing.mark_unanswered("procps")
    return Fact(table or {}, [listing])


def _table_in(listing: Output) -> Processes | None:
    table = parse_processes(listing).seen
    return _without_our_own(table) if table else None


def parse_processes(listing: Output) -> Fact[Processes]:
    """From ps or top, with any of their usual columns."""
    columns: list[str] = []
    table = {}
    for line in listing.seen_lines():
        if re.match(HEADER, line):
            columns = line.split()
        elif columns and re.search(r"\d|<defunct>", line) and not re.match(TOP_SUMMARY, line):
            try:
                process = _process_in(_cells(line, columns), listing.quote(line))
                table[process.pid] = process
            except (LookupError, ValueError):
                listing.mark_unparsed(line)
    return Fact(table, [listing])


def grouped(members: Iterable[Member], by: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    for member in members:
        groups.setdefault(by(member), []).append(member)
    return groups


def with_descendants(first: Process, children: Mapping[int, Sequence[Process]]) -> list[Process]:
    """`children` is the table, grouped by parent."""
    family = [first]
    for process in family:
        family += (child for child in children.get(process.pid, ()) if child is not first)
    return family


def _cells(line: str, columns: list[str]) -> dict[str, str]:
    """The command may hold spaces, so the other columns are counted off from both ends."""
    before = max(index for index, name in enumerate(columns) if name in ("COMMAND", "CMD"))
    if "STARTED" in columns[:before]:
        line = _DATE.sub("date", line, count=1)
    words = line.split(None, before)
    if len(words) == before and {"STAT", "S"} & {*columns}:
        words.append("?")  # a process can blank its own name
    words += words.pop().rsplit(None, len(columns) - before - 1)
    return dict(zip([*columns[:before], "COMMAND", *columns[before + 1 :]], words, strict=True))


def _process_in(row: dict[str, str], evidence: tuple[Evidence, ...]) -> Process:
    def cell(*names: str, default: str = "0") -> str:
        return next((row[name] for name in names if row.get(name, "-") != "-"), default)

    command = _TREE_BRANCH.sub("", row["COMMAND"].strip())
    state = cell("STAT", "S", default="Z" if "<defunct>" in command else "")[:1]
    if state not in "RSDTtZXIWP":
        raise ValueError(state)
    resident = cell("RSS", "RES", default="")
    return Process(
        pid=int(cell("LWP", "SPID", "PID")),
        parent=int(cell("PPID")),
        state=state,
        nice=int(cell("NI")),
        cpu=amount_in(cell("%CPU").rstrip("%")),
        memory=int(amount_in(f"{resident}K" if resident.isdecimal() else resident.upper() or "0")),
        age=_seconds(cell("ELAPSED")),
        user=cell("USER", "UID", default=""),
        unit=cell("UNIT", default=""),
        command=command,
        is_kernel_thread=resident == "0" or command.startswith("["),
        evidence=evidence,
    )


def _seconds(elapsed: str) -> int:
    """From `93`, `1-02:03:04`, or BusyBox's `2h03` and `1d02`."""
    if short := re.fullmatch(r"(\d+)([dh])(\d*)", elapsed):
        return int(short[1]) * (86400 if short[2] == "d" else 3600)
    parts = reversed(re.split("[-:]", elapsed))
    return sum(int(part) * length for part, length in zip(parts, (1, 60, 3600, 86400), strict=False))


def _without_our_own(table: Processes) -> Processes:
    children = grouped(table.values(), lambda process: process.parent)
    listers = (process for process in table.values() if process.command.startswith((_PS[:30], _PLAIN_PS[:30])))
    pending = [_login_of(process, table).pid for process in listers]
    others = dict(table)
    while pending:
        if others.pop(pid := pending.pop(), None):
            pending += [child.pid for child in children.get(pid, [])]
    return others


def _login_of(process: Process, table: Processes) -> Process:
    """Its ancestor that is a child of the SSH server."""
    for _ in range(16):
        parent = table.get(process.parent)
        if parent is None or parent.parent <= 1:
            break
        process = parent
    return process
