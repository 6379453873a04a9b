"""A database that cannot use its data: the folder has changed hands, or what is in it is damaged."""

import posixpath
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.files import names_in
from triage.checks.facts.paths import is_shared
from triage.checks.facts.permissions import EXECUTE, READ, WRITE, Account, Way, way_to
from triage.checks.facts.servers import data_folder, lines_with
from triage.checks.repairs.absence import lost
from triage.checks.repairs.permissions import shut_out
from triage.checks.rules.services.attempt import Attempt
from triage.core.regex import Regex

_CUT_OFF = (
    r"(?i)permission denied|must not be owned|wrong ownership|do not match|error number 13|must be writable"
    r"|access rights|is not accessible|invalid permissions|can't change dir|data directory .* does not exist"
)
_ITS_OWN = Regex(r"PG_VERSION|ibdata1|aria_log_control|appendonly.*|.*\.rdb")
_NO_SERVICE = ("root", "nobody", "UNKNOWN")
_LEFT_BY_THE_PACKAGE = ("debian-*.flag", "*_upgrade_info", "lost+found")


def cut_off(attempt: Attempt) -> Reading[Cause | None]:
    """These servers name such files relative to their data folder, or not at all."""
    installed = attempt.installation
    if not installed or not installed.server.data or not (said := attempt.said(_CUT_OFF)):
        return None
    folder, user = (yield from data_folder(installed)), (yield from attempt.account())
    if not user or is_shared(folder) or not (way := (yield from way_to(folder))):
        return None
    if way.missing:  # never made anew: an empty store would pass for the real one
        sources = [place.file for place in (yield from lines_with(installed, folder))]
        return (yield from lost(way, "its data folder", sources, search=False)).citing(*said.evidence)
    cause = (yield from _changed_hands(way, user)) or (yield from shut_out(way, user, READ | WRITE | EXECUTE))
    if cause and way.end and installed.name == "postgres" and way.end.mode not in (0o700, 0o750, 0o2700, 0o2750):
        cause = cause.then(command("chmod", "700", way.end.path))
    return cause and replace(cause.citing(*said.evidence), detail=f'It says "{said.text.strip()[:200]}".')


def _changed_hands(way: Way, user: Account) -> Reading[Cause | None]:
    if not way.end or user.user == "root":
        return None
    folder = way.end.path
    spared = [word for name in _LEFT_BY_THE_PACKAGE for word in ("!", "-name", name)]
    tests = "!", "-user", user.user, "!", "-type", "l", *spared
    search = command("find", folder, "-xdev", *tests, "-printf", r"%u %p\n")
    found = yield from read(f"{search} | head -n 20", timeout=20)
    if not found.lines:
        return None
    owners = {line.partition(" ")[0] for line in found.lines}
    owner, _, first = found.lines[0].partition(" ")
    others = ", like other files there" if len(found.lines) > 1 else ""
    summary = f"its data {first} is owned by {owner} and not by {user.user}{others}, so it is denied permission"
    cause = Cause(summary, found.quote(*found.lines[:3]), f"Give {folder} back to {user.user}, and nothing else.")
    is_its_own = "redis" in posixpath.basename(folder) or any(map(_ITS_OWN.fullmatch, (yield from names_in(folder))))
    for name in sorted(owners.difference(_NO_SERVICE)):
        if (yield from read(command("pgrep", "-u", name))).exit_code != 1:
            return cause  # it may be the data of another server that runs
    step = command("chown", "-hR", f"{user.user}:{user.groups[0]}", folder)
    return cause.mended(f"Give {folder} back to {user.user}", step) if is_its_own else cause


def last_resort(attempt: Attempt) -> Reading[str]:
    """For damaged data: the exact commands, and what they would lose. They are only ever advice."""
    if not (installed := attempt.installation) or not installed.server.data:
        return ""
    folder = yield from data_folder(installed)
    copy = command("cp", "-a", folder, f"{folder}.kept")
    keep = f"Restore a backup if you have one. Otherwise keep a copy first: `{copy}`."
    if attempt.said(r"(?i)append only file|\bAOF\b.*(?:corrupt|not valid|truncated)"):
        search = command("find", folder, "-maxdepth", 2, "-name", "*.aof.manifest", "-o", "-name", "appendonly.aof")
        repair = command("redis-check-aof", "--fix", next(iter((yield from read(search)).lines), folder))
        return f"{keep} Then run `{repair}`, which loses every write from the damage to the end of the file."
    if installed.name == "postgres" and attempt.said(r"checkpoint record|pg_wal|WAL segment"):
        program = installed.paths("/usr/lib/postgresql/{version}/bin/" if "@" in installed.unit else "/usr/bin/")
        repair = command("runuser", "-u", "postgres", "--", f"{program}/pg_resetwal", "-f", folder)
        loses = "It loses what came after the last checkpoint and may leave rows inconsistent, so dump and reload."
        return f"Put back any file that was taken from {folder}/pg_wal. {keep} Then run `{repair}`. {loses}"
    return ""
