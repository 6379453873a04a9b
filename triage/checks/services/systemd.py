"""What systemd says about a unit: its state, its files, and the journal of its last attempt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from triage.checks.reading import Reading, read, together
from triage.checks.services.cause import Step, Text, cite, command, is_plain, paths_in, run, text_of
from triage.core.events import Read
from triage.core.gate.secret_paths import is_secret
from triage.core.models import EditStep, Evidence, Verification

NAME = r"\w[\w:@.\\-]*\.(?:service|socket|timer|path|mount|automount|swap|scope|target|slice|device)"
AVOID = "Do not mask the unit, reset its failed state or lift its start limit to make it look well; the cause stays."
STATES = {
    "failed": "has failed",
    "crash_loop": "keeps crashing",
    "stuck": "is stuck starting",
    "stopped": "is not running",
    "masked": "is masked",
}
ERROR = re.compile(r"(?i)error|fatal|fail|cannot|can't|unable|invalid|denied|missing|not found|refus|exception|panic")
_PROPERTIES = (
    "Id,LoadState,ActiveState,SubState,Result,Type,UnitFileState,NeedDaemonReload,NRestarts,Restart,Job,MainPID,"
    "ExecMainCode,ExecMainStatus,ExecStart,ExecStartPre,User,Group,DynamicUser,WorkingDirectory,EnvironmentFiles,"
    "FragmentPath,DropInPaths,Requires,BindsTo,Requisite,TriggeredBy,ConditionResult,ConditionTimestampMonotonic,"
    "RemainAfterExit,PIDFile,ProtectSystem,TasksCurrent,TasksMax,LimitNOFILESoft"
)
_ENTRY = re.compile(
    r"(?:(?P<time>\d++)\.\d++|\w{3} [ \d]\d [\d:.]{8,15}|[\d-]{10}T\S++) "
    r"\S++ (?P<by>[^\s\[:]++)(?:\[\d++\])?: (?P<text>.*)"
)
_ENDED = re.compile(r": (?:Failed with result|Deactivated successfully|Succeeded\.|Unit entered failed state)")
_BEGUN = re.compile(r"Start(?:ing|ed) ")
_SYSTEM_PROGRAM = re.compile(r"/(?:usr/)?s?bin/|/(?:usr/)?lib/systemd/|/(?:dev|proc|sys)/")
_SETTINGS_FILE = re.compile(r"/etc/.*|.*\.(?:json|ya?ml|toml|ini|conf|cfg|cnf|env|properties)")


@dataclass(frozen=True)
class Unit:
    properties: dict[str, str]
    read: Read

    def __getitem__(self, name: str) -> str:
        return self.properties.get(name, "")

    def number(self, name: str) -> int:
        return int(self[name]) if re.fullmatch(r"[0-9]{1,20}", self[name]) else 0

    @property
    def name(self) -> str:
        return self["Id"]

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0].partition("@")[0]

    @property
    def mount_point(self) -> str:
        """The path that the name of a mount unit spells. Other units have none."""
        if not self.name.endswith(".mount"):
            return ""
        return "/" + unquote(self.name.removesuffix(".mount").replace("-", "/").replace("\\x", "%"))

    @property
    def user(self) -> str:
        return self["User"] or "root"

    @property
    def is_local(self) -> bool:
        """Written for this machine, and not part of a package."""
        return self["FragmentPath"].startswith(("/etc/", "/run/systemd/system/", "/usr/local/"))

    @property
    def command_lines(self) -> list[str]:
        return re.findall(r"argv\[\]=(.*?) ; ignore_errors", f"{self['ExecStartPre']}\n{self['ExecStart']}")

    def cite(self, *names: str) -> tuple[Evidence, ...]:
        return cite(self.read, *(f"{name}={self[name].splitlines()[0]}" for name in names if self[name]))

    def restart(self, after: Iterable[Step] = ()) -> list[Step]:
        reload = any("/systemd/" in (it.path if isinstance(it, EditStep) else it.command) for it in after)
        steps: list[Step] = [run("systemctl", "daemon-reload")] * (reload or self["NeedDaemonReload"] == "yes")
        if self.number("NRestarts") or self["Result"] == "start-limit-hit":  # or systemd would refuse to start it
            steps.append(run("systemctl", "reset-failed", self.name))
        return [*steps, run("systemctl", "restart", self.name)]

    def override(self, name: str, value: object) -> list[Step]:
        """Adds a setting in a drop-in of its own, which no package upgrade will replace."""
        folder = f"/etc/systemd/system/{self.name}.d"
        path = f"{folder}/triage-{re.sub(r'[^a-z0-9]+', '-', f'{name} {value}'.lower())}.conf"
        return [run("mkdir", "-p", folder), EditStep(path=path, old="", new=f"[Service]\n{name}={value}\n")]

    @property
    def is_job(self) -> bool:
        return self["Type"] == "oneshot" and self["RemainAfterExit"] != "yes"

    @property
    def works(self) -> Verification:
        if self.is_job:
            return Verification(command=command("systemctl", "show", "-p", "Result", self.name), expect="=success")
        return Verification(command=command("systemctl", "is-active", self.name), compare="line", expect="active")


class Entry(NamedTuple):
    time: int
    by: str
    text: str
    evidence: tuple[Evidence, ...]

    @property
    def is_systemds(self) -> bool:
        return self.by in ("systemd", "init") or self.by.startswith("(")


@dataclass(frozen=True)
class Attempt:
    """A unit, with what was logged when it last went wrong."""

    unit: Unit
    entries: list[Entry]
    root: bool

    def said(self, pattern: str, *, by_systemd: bool = False) -> tuple[re.Match[str], Entry] | None:
        for entry in reversed(self.entries):
            if (entry.is_systemds or not by_systemd) and (found := re.search(pattern, entry.text)):
                return found, entry
        return None


def parse_units(shown: Read) -> list[Unit]:
    units = []
    for block in shown.stdout.replace("\r", "").split("\n\n"):
        properties: dict[str, str] = {}
        for name, _, value in (line.partition("=") for line in block.splitlines()):
            properties[name] = f"{properties[name]}\n{value}" if name in properties else value
        if re.fullmatch(NAME, properties.get("Id", "")):
            units.append(Unit(properties, shown))
    return units


def show(*names: str) -> Reading[list[Unit]]:
    names = tuple(name for name in names if re.fullmatch(NAME, name))
    batches = [names[start : start + 80] for start in range(0, len(names), 80)]
    shown = yield from together(read(command("systemctl", "show", "-p", _PROPERTIES, *batch)) for batch in batches)
    return list({unit.name: unit for answer in shown for unit in parse_units(answer)}.values())


def parse_journal(journal: Read) -> list[Entry]:
    return [
        Entry(int(found["time"] or 0), found["by"], found["text"][:1000], cite(journal, found["text"]))
        for line in journal.stdout.splitlines()
        if (found := _ENTRY.match(line))
    ]


def journal_of(unit: Unit) -> Reading[Read]:
    return read(command("journalctl", "-u", unit.name, "-b", "-n", 150, "-o", "short-unix", "--no-pager"))


def last_attempt(entries: list[Entry]) -> list[Entry]:
    """The last run that ended. Errors of earlier runs may have been put right since."""
    runs: list[list[Entry]] = [[]]
    ended = [False]
    for entry in entries:
        # A run's output can arrive after systemd's word on its end, so only the next start closes it.
        if ended[-1] and entry.is_systemds and (_BEGUN.match(entry.text) or "Failed to load env" in entry.text):
            runs.append([])
            ended.append(False)
        elif entry.is_systemds and _ENDED.search(entry.text):
            ended[-1] = True
        runs[-1].append(entry)
    return runs[-1] if ended[-1] or len(runs) == 1 else runs[-2]


def files_of(unit: Unit) -> Reading[list[Text]]:
    """The unit file, then its drop-ins."""
    return together(text_of(path) for path in (unit["FragmentPath"], *unit["DropInPaths"].split()) if is_plain(path))


def setting(files: list[Text], name: str, value: str = "") -> tuple[Text, int] | None:
    """The last line that gives a setting this value."""
    pattern = rf"^\s*+(?:{name})\s*+=.*{re.escape(value)}"
    return next(((file, number) for file in reversed(files) for number in reversed(file.matching(pattern))), None)


def withdrawn(file: Text, name: str) -> EditStep | None:
    """Comments out a setting, with the empty line that clears its earlier value."""
    numbers = file.matching(rf"^\s*+{re.escape(name)}\s*+=")
    return None if any(file.line(it).endswith("\\") for it in numbers) else file.comment_out(*numbers)


def sources_of(unit: Unit) -> Reading[list[Text]]:
    """All that tells the service what to do: its unit files, its scripts, and the settings that these name."""
    files = yield from files_of(unit)
    words = " ".join(unit.command_lines)
    folder = unit["WorkingDirectory"].lstrip("-!")
    named = [*paths_in(words), *(f"{folder}/{it}" for it in words.split() if re.fullmatch(r"\w[\w-]*\.\w+", it))]
    scripts = yield from _texts([it for it in named if not _SYSTEM_PROGRAM.match(it)])
    mentioned = [path for file in (*files, *scripts) for path in paths_in(file.read.stdout) if path not in named]
    return [*files, *scripts, *(yield from _texts([it for it in mentioned if _SETTINGS_FILE.fullmatch(it)]))]


def logged_elsewhere(unit: Unit) -> Reading[list[Entry]]:
    """The last lines of the file to which a service sends its errors in place of the journal."""
    redirect = r"^Standard(?:Error|Output)=(?:append|file|truncate):(/\S++)|2>>? ?(/[\w./-]++)|>>? ?(/[\w./-]++) 2>&1"
    sources = yield from sources_of(unit)
    paths = ["".join(it) for file in sources for it in re.findall(redirect, file.read.stdout, re.MULTILINE)]
    for path in reversed(paths):
        if is_plain(path) and not _SYSTEM_PROGRAM.match(path):
            tail = yield from read(command("tail", "-n", 8, path), timeout=5)
            return [Entry(0, path, line[:1000], cite(tail, line)) for line in tail.stdout.splitlines()]
    return []


def _texts(paths: list[str]) -> Reading[list[Text]]:
    paths = list(dict.fromkeys(it for it in paths if is_plain(it) and not is_secret(it)))[:6]
    # grep -I leaves out binaries, and -D skip the pipes and sockets that would block.
    reads = yield from together(read(command("grep", "-I", "-D", "skip", "-m", 2000, "", path)) for path in paths)
    return [Text(path, answer) for path, answer in zip(paths, reads, strict=True) if answer.ok]
