"""What systemd says about its units."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from triage.checks.engine import Fact, Output, Reading, read_batched
from triage.core.models import Evidence
from triage.core.values import value_class

NAME = r"\w[\w:@.\\-]*\.(?:service|socket|timer|path|mount|automount|swap|scope|target|slice|device)"
_SHOW = (
    "systemctl show -p "
    "Id,LoadState,ActiveState,SubState,Result,Type,UnitFileState,NeedDaemonReload,NRestarts,Restart,Job,MainPID,"
    "ExecMainCode,ExecMainStatus,ExecStart,ExecStartPre,User,Group,DynamicUser,WorkingDirectory,EnvironmentFiles,"
    "FragmentPath,DropInPaths,Requires,BindsTo,Requisite,TriggeredBy,ConditionResult,ConditionTimestampMonotonic,"
    "RemainAfterExit,PIDFile,ProtectSystem,TasksCurrent,TasksMax,LimitNOFILESoft"
)
GLANCE = (
    "Id,LoadState,ActiveState,SubState,Result,Type,NeedDaemonReload,NRestarts,Job,TriggeredBy,RemainAfterExit,"
    "FragmentPath"
)


@value_class
class Unit:
    properties: dict[str, str]
    output: Output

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
    def folder(self) -> str:
        return self["WorkingDirectory"].lstrip("-!").rstrip("/")

    @property
    def file_paths(self) -> list[str]:
        """The unit file, then its drop-ins."""
        return [self["FragmentPath"], *self["DropInPaths"].split()]

    @property
    def is_job(self) -> bool:
        return self["Type"] == "oneshot" and self["RemainAfterExit"] != "yes"

    @property
    def command_lines(self) -> list[str]:
        return re.findall(r"argv\[\]=(.*?) ; ignore_errors", f"{self['ExecStartPre']}\n{self['ExecStart']}")

    def quote(self, *names: str) -> tuple[Evidence, ...]:
        return self.output.quote(*(f"{name}={self[name].splitlines()[0]}" for name in names if self[name]))


def parse_properties(shown: Output) -> list[Unit]:
    """Each block of `systemctl show`, even one that does not name its unit."""
    units = []
    for block in shown.stdout.replace("\r", "").split("\n\n"):
        values: dict[str, list[str]] = {}
        for name, _, value in (line.partition("=") for line in block.splitlines()):
            values.setdefault(name, []).append(value)
        units.append(Unit({name: "\n".join(lines) for name, lines in values.items()}, shown))
    return units


def parse_units(shown: Output) -> list[Unit]:
    return [unit for unit in parse_properties(shown) if re.fullmatch(NAME, unit.name)]


def show(*names: str) -> Reading[list[Unit]]:
    """Words that cannot name a unit are left out, and so are aliases of one that is there already."""
    return _units_in((yield from _asked(_SHOW, names)))


def survey(names: Iterable[str], *, briefly: bool = False) -> Reading[Fact[list[Unit]]]:
    """`show` for any number of units, of which some may go unread. `briefly` asks only for their state and kind."""
    outputs = yield from _asked(f"systemctl show -p {GLANCE}" if briefly else _SHOW, names)
    for shown in outputs:
        if "Id=" not in shown.seen:
            shown.mark_unanswered("systemd")
    return Fact(_units_in(shown for shown in outputs if shown.is_whole), outputs)


def _asked(start: str, names: Iterable[str]) -> Reading[list[Output]]:
    return read_batched(start, (name for name in names if re.fullmatch(NAME, name)), about="services")


def _units_in(outputs: Iterable[Output]) -> list[Unit]:
    return list({unit.name: unit for shown in outputs for unit in parse_units(shown)}.values())
