"""The process table, without Triage's own processes."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from triage.checks.engine.output import Fact, Output, lines_of
from triage.checks.engine.reading import Reading, read
from triage.core.models import Evidence

_PS = "ps -eww -o pid,ppid,stat,ni,pcpu,rss,etimes,user:32,unit:128,args | tr -s ' ' | cut -c 1-240"
_PLAIN_PS = "ps -A -o pid,ppid,stat,nice,rss,etime,user,args | tr -s ' ' | cut -c 1-240"  # BusyBox, or no systemd
_INTERPRETER = re.compile(r"(?:ba|da|a|z)?sh|python[\d.]*|perl|ruby|node|php[\d.]*")
# Restarting these would not end a process that was merely started from them, or would end much else.
_HOSTS_OTHERS = re.compile(
    r"(?:sshd?|dropbear|crond?|anacron|atd|user|dbus|dbus-broker|\S*getty|docker|containerd|kubelet|k3s|libvirtd"
    r"|supervisord?|rc-local|cloud-final)[@.]"
)


@dataclass(frozen=True)
class Process:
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
    evidence: tuple[Evidence, ...]

    @property
    def program(self) -> str:
        first = self.command.split()[0]
        return first.strip("[]") if first.startswith("[") else posixpath.basename(first).strip("-:")

    @property
    def name(self) -> str:
        """The program, or the script that an interpreter runs."""
        script = next((word for word in self.command.split()[1:3] if not word.startswith("-")), "")
        runs_a_script = _INTERPRETER.fullmatch(self.program) and script.startswith("/")
        return posixpath.basename(script) if runs_a_script else self.program

    @property
    def service(self) -> str:
        """The unit whose restart replaces this process and little else, if there is one."""
        own = re.fullmatch(r"\w[\w@:.\\-]*\.service", self.unit) and not _HOSTS_OTHERS.match(self.unit)
        return self.unit if own else ""

    def __str__(self) -> str:
        return f"{self.name} (PID {self.pid}, {self.unit if self.unit.endswith('.service') else self.user})"


Processes = Mapping[int, Process]  # by PID


def processes() -> Reading[Fact[Processes]]:
    listing = yield from read(_PS, about="processes")
    if not listing.timed_out and "PID" not in listing.seen[:20]:
        listing = yield from read(_PLAIN_PS, about="processes")
    table = parse_processes(listing).seen
    if not table:
        listing.mark_unanswered("procps")
    return Fact(_without_our_own(table), [listing])


def parse_processes(listing: Output) -> Fact[Processes]:
    header, *lines = lines_of(listing.seen) or [""]
    columns, table = header.split(), {}
    for line in lines:
        row = dict(zip(columns, line.split(None, len(columns) - 1), strict=False))
        try:
            table[int(row["PID"])] = _process_in(row, listing.quote(line))
        except (KeyError, ValueError, OverflowError):
            listing.mark_unparsed(line)
    return Fact(table, [listing])


def _process_in(row: dict[str, str], evidence: tuple[Evidence, ...]) -> Process:
    return Process(
        pid=int(row["PID"]),
        parent=int(row["PPID"]),
        state=row["STAT"][0],
        nice=int(row["NI"]) if row["NI"] != "-" else 0,
        cpu=float(row.get("%CPU", 0)),
        memory=int(float(row["RSS"].rstrip("mg")) * {"m": 2**20, "g": 2**30}.get(row["RSS"][-1], 1024)),
        age=_seconds(row["ELAPSED"]),
        user=row["USER"],
        unit=row.get("UNIT", "").strip("-"),
        command=row.get("COMMAND", "?").strip(),  # a process can blank its own name
        evidence=evidence,
    )


def _seconds(elapsed: str) -> int:
    """From `93`, `1-02:03:04`, or BusyBox's `2h03` and `1d02`."""
    if short := re.fullmatch(r"(\d+)([dh])(\d*)", elapsed):
        return int(short[1]) * (86400 if short[2] == "d" else 3600)
    parts = reversed(re.split("[-:]", elapsed))
    return sum(int(part) * length for part, length in zip(parts, (1, 60, 3600, 86400), strict=False))


def _without_our_own(table: Processes) -> Processes:
    children: dict[int, list[int]] = {}
    for process in table.values():
        children.setdefault(process.parent, []).append(process.pid)
    listers = (process for process in table.values() if process.command.startswith((_PS[:30], _PLAIN_PS[:30])))
    pending = [_login_of(process, table).pid for process in listers]
    others = dict(table)
    while pending:
        if others.pop(pid := pending.pop(), None):
            pending += children.get(pid, [])
    return others


def _login_of(process: Process, table: Processes) -> Process:
    """Its ancestor that is a child of the SSH server."""
    for _ in range(16):
        parent = table.get(process.parent)
        if parent is None or parent.parent <= 1:
            break
        process = parent
    return process
