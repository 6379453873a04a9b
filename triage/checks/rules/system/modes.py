"""Owners and modes of the paths that the whole system depends on."""

from dataclasses import replace
from fnmatch import fnmatchcase

from triage.checks.engine import Case, Cause, Check, Reading, gather
from triage.checks.facts.files import File, landmarks, stat_globs
from triage.checks.facts.paths import is_nameable
from triage.checks.repairs.grants import restoring
from triage.checks.rulebook.system import MODE_NOT_A_DEVICE, MODE_WRONG
from triage.core.models import Finding, Impact, Verification
from triage.core.values import value_class

_MORE = (
    "/var /usr /usr/bin /home /var/lib /run /dev/shm /dev/zero /dev/random /dev/urandom /dev/tty "
    "/etc/shadow /etc/gshadow /etc/sudoers.d /etc/ssh/ssh_host_*_key"
)
_DEVICES = {"/dev/null": "1 3", "/dev/zero": "1 5", "/dev/random": "1 8", "/dev/urandom": "1 9", "/dev/tty": "5 0"}


@value_class
class _Norm:
    paths: str
    harm: str
    impact: Impact = Impact.SERVICE_DOWN
    needs: int = 0
    forbids: int = 0
    rooted: bool = False  # it must belong to root

    def is_broken_by(self, file: File) -> bool:
        deviates = self.needs & ~file.mode or self.forbids & file.mode or (self.rooted and file.owner != "root")
        return bool(deviates) and any(fnmatchcase(file.path, path) for path in self.paths.split())


_NORMS = (
    _Norm("/tmp /var/tmp /dev/shm", "Programs that do not run as root cannot create temporary files.", needs=0o777),
    _Norm("/tmp /var/tmp /dev/shm", "Any user can delete the files of others.", Impact.DEGRADED, needs=0o1000),
    _Norm(" ".join(_DEVICES), "Programs that do not run as root cannot use it.", needs=0o666),
    _Norm("/ /etc /var /usr /usr/bin /home /var/lib /run", "Only root can reach what is beneath it.", needs=0o111),
    _Norm("/etc/passwd /etc/group /etc/nsswitch.conf", "Only root can look up users and groups.", needs=0o444),
    _Norm("/etc/hosts /etc/resolv.conf", "Only root can resolve names with it.", needs=0o444),
    _Norm("/etc /usr /usr/bin /etc/passwd /etc/group", "Any user can become root.", Impact.DEGRADED, forbids=0o002),
    _Norm("/etc/shadow /etc/gshadow", "Any user can get at the password hashes.", Impact.DEGRADED, forbids=0o006),
    _Norm("/etc/sudoers /etc/sudoers.d /etc/sudoers.d/*", "sudo refuses to use it.", forbids=0o002, rooted=True),
    _Norm("/usr/bin/sudo", "Nobody can use sudo unless it is setuid root.", needs=0o4000, rooted=True),
    _Norm("/etc/ssh/ssh_host_*_key", "sshd refuses a key that others can read.", Impact.FAILURE_IMMINENT, forbids=0o7),
)


def examine(case: Case) -> Reading[None]:
    files, more = yield from gather(landmarks(), stat_globs(_MORE))
    if not files:
        case.unchecked("system permissions", "stat listed none of the system's paths. Install coreutils.")
    for file in (files | more).values():
        if file.path in _DEVICES and file.is_regular:
            case.report(_not_a_device(file))
        elif _is_in_force(file):
            case.report(_deviation(file))


def wrong_mode(file: File, right: File, harm: str, impact: Impact | None = None, *, mend: bool = True) -> Finding:
    """`right` is the file as it should be."""
    wrong = []
    if right.owner != file.owner:
        wrong.append(f"belongs to {file.owner}, not {right.owner}")
    if right.mode != file.mode:
        wrong.append(f"has mode {file.mode:o}, not {right.mode:o}")
    cause, change = Cause(evidence=file.evidence, detail=harm), restoring(file, right)
    if mend:
        has_no_backup = file.path in _DEVICES
        cause = cause.mended(
            f"Restore the permissions of {file.path}",
            *change.steps,
            effect=f"It will belong to {right.owner} and have mode {right.mode:o}. Nothing else changes.",
            verify=change.verify,
            undo_commands=[f"chmod {file.mode:o} {file.path}"] if has_no_backup else [],
        )
    steps = " && ".join(map(str, change.steps))
    return MODE_WRONG.finding(file.path, cause, impact=impact, wrong=" and ".join(wrong), steps=steps)


def _is_in_force(file: File) -> bool:
    folder, _, name = file.path.rpartition("/")
    sudo_skips_it = folder == "/etc/sudoers.d" and ("." in name or name.endswith("~"))
    is_of_its_kind = (file.kind == "c") == (file.path in _DEVICES)  # a file may be masked by a link to /dev/null
    return is_nameable(file.path) and is_of_its_kind and not sudo_skips_it


def _deviation(file: File) -> Finding | None:
    if not (broken := [norm for norm in _NORMS if norm.is_broken_by(file)]):
        return None
    mode = file.mode
    for norm in broken:
        mode = (mode | norm.needs) & ~norm.forbids
    owner = "root" if any(norm.rooted for norm in broken) else file.owner
    return wrong_mode(file, replace(file, mode=_usual(file, mode), owner=owner), broken[0].harm, broken[0].impact)


def _usual(file: File, mode: int) -> int:
    """The mode that distributions ship, where they agree and the least change would give an odd one."""
    if mode == file.mode or file.path in _DEVICES or mode & 0o5000:
        return mode
    if file.is_folder:
        return 0o755
    usual = {"/etc/sudoers*": 0o440, "/etc/ssh/*": 0o600, "/etc/*shadow": mode & 0o640}
    return next((shipped for path, shipped in usual.items() if fnmatchcase(file.path, path)), 0o644)


def _not_a_device(file: File) -> Finding:
    step = f"mknod -m 666 {file.path}.new c {_DEVICES[file.path]}"
    cause = Cause(evidence=file.evidence).mended(
        f"Make {file.path} a device again",
        step,
        f"mv -f {file.path}.new {file.path}",
        why="The new device takes its place in one step, so nothing can create the file again in between.",
        effect="The file, and whatever was written to it by mistake, is gone.",
        verify=Verification(command=f"stat -c %F {file.path}", expect="character special file"),
        undo="There is nothing worth putting back.",
    )
    return MODE_NOT_A_DEVICE.finding(file.path, cause, step=step)


CHECK = Check("system permissions", examine, r"permission|denied|/tmp|/dev/null|sudo")
