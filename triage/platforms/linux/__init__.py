"""Linux: running, mounted from another system, or seen through a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from triage.checks.engine import Case, Check, Reading
from triage.checks.registry import HARDWARE_CHECKS, SHELL_CHECKS, plugins
from triage.checks.site.following import ON_LINUX, Trials
from triage.core.gate import ShellGate, lexer
from triage.remediation.platform import Allowances, Changes, Platform, Tool

if TYPE_CHECKING:
    from triage.remediation.workbench import Workbench

_TOOLS = {
    "smartctl": "drive health is not checked; install smartmontools",
    "systemctl": "services are checked only through OpenRC, if at all",
    "journalctl": "a failed service cannot be followed to its cause",
    "ss": "the holder of a port cannot be named; install iproute2",
    "ps": "processes are not checked; install procps",
    "openssl": "certificates are not checked; install openssl",
    "curl": "web servers cannot be tried; install curl",
    "tar": "files cannot be backed up before a change; install tar",
    "sha256sum": "files can be neither edited nor backed up; install coreutils",
    "setsid": "the lock-out guard cannot be armed; install util-linux",
}


class Linux(Platform):
    gate: ShellGate
    drive_listing = "lsblk -dn -e 1,7,11 -o NAME,SIZE,MODEL,SERIAL"
    has_sudo = True
    has_views = True
    without_rights = "Drive health, the kernel log and other users' logs need root. Add --sudo."

    def __init__(self, allowances: Allowances) -> None:
        super().__init__(allowances)
        self.gate = ShellGate(allowances.catalog, allowances.sudo, allowances.hosts)

    def checks(self) -> Sequence[Check]:
        return (*SHELL_CHECKS, *(plugin.check for plugin in plugins()))

    def hardware_checks(self) -> Sequence[Check]:
        return HARDWARE_CHECKS

    def site_trials(self) -> Trials | None:
        return ON_LINUX

    def prompt(self) -> str:
        from triage.platforms.linux.prompt import read_surface

        return read_surface(self.allowances.catalog)

    def wanted_tools(self) -> Sequence[Tool]:
        return [Tool(name, lexer.parse(f"command -v {name}"), loss) for name, loss in _TOOLS.items()]

    def changes(self, bench: "Workbench") -> Changes:
        from triage.platforms.linux.changes import LinuxChanges

        return LinuxChanges(bench, self.gate)


class MountedLinux(Linux):
    has_views = False

    def site_trials(self) -> None:
        return None

    def checks(self) -> Sequence[Check]:
        from triage.checks.rules import offline

        return (*HARDWARE_CHECKS, *offline.CHECKS)


class RelayedLinux(Linux):
    has_views = False

    def site_trials(self) -> None:
        return None

    def checks(self) -> Sequence[Check]:
        return (Check("sweep", _admit_to_no_sight),)


def _admit_to_no_sight(case: Case) -> Reading[None]:
    case.unchecked("the machine itself", "Triage has seen only what a person has told it.", emergency=True)
    yield from ()
