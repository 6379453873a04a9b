"""Settings that stop writes or cut work short, and those on disk that would stop the next start."""

import re
from collections.abc import Sequence

from triage.checks.engine import Cause, Reading, together, unless_incomplete
from triage.checks.facts.postgres_log import Entry
from triage.checks.facts.postgres_rows import HbaRule, Privileges, Setting
from triage.checks.facts.store_files import Written
from triage.checks.repairs.postgres import resetting, taken_back
from triage.checks.repairs.reversals import reversal_of
from triage.checks.rulebook.databases import DB_REFUSES_WRITES, DB_SETTING
from triage.checks.rulebook.services import CONFIG_BROKEN
from triage.checks.rules.databases.postgres.inside import AGAIN, Inside
from triage.core.models import Impact
from triage.core.regex import Regex
from triage.core.values import value_class

READ_ONLY = r"cannot execute .{1,60} in a read-only transaction"
_NO_RELATION = r'relation "([^".]++)" does not exist|no schema has been selected'
# Settings whose default is safe, each with how the error that it causes begins.
_IMPLIED = {
    "temp_file_limit": r'temporary file size exceeds "?temp_file_limit',
    "session_preload_libraries": r"could not (?:access file|load library)",
    "local_preload_libraries": r"could not (?:access file|load library)|access to library",
    "default_tablespace": r"permission denied for tablespace|tablespace \S+ does not exist",
    "client_encoding": r"character with byte sequence .* has no equivalent",
    "row_security": r"query would be affected by row-level security",
    "backslash_quote": r"unsafe use of \\'",
}
_JUDGED_ELSEWHERE = Regex(r"_timeout$|read_only|connections|search_path|^archive_|^synchronous_|_slot_")
_ERRORS = "SELECT * FROM pg_file_settings WHERE error IS NOT NULL"


@value_class
class _Timeout:
    name: str
    error: str  # how its entry in the log begins
    absurd: int  # up to so many milliseconds, next to no work can be done
    tight: int  # below so many, it is to blame if clients keep failing by it


_TIMEOUTS = (
    _Timeout("statement_timeout", "canceling statement due to statement timeout", 50, 1000),
    _Timeout("transaction_timeout", "terminating connection due to transaction timeout", 50, 1000),
    _Timeout("idle_in_transaction_session_timeout", "terminating connection due to idle-in-transaction", 50, 1000),
    _Timeout("idle_session_timeout", "terminating connection due to idle-session timeout", 50, 1000),
    _Timeout("lock_timeout", "canceling statement due to lock timeout", 0, 20),
)


def examine(inside: Inside) -> Reading[None]:
    yield from _read_only(inside)
    failing = [*(yield from _timeouts(inside, logged=True)), *(yield from _lost_tables(inside))]
    failing += yield from _named_by_errors(inside)
    if failing:
        inside.report(DB_SETTING, failing, Impact.SERVICE_DOWN)
    else:
        inside.report(DB_SETTING, [*(yield from _timeouts(inside, logged=False)), *(yield from _no_vacuum(inside))])
    yield from _next_start(inside)


def _read_only(inside: Inside) -> Reading[None]:
    """A role or a database may well be read-only by design, so there a client must have tried to write."""
    if inside.server.is_standby:
        return
    causes = []
    for setting, errors in _blamed(inside, "default_transaction_read_only", READ_ONLY).items():
        is_an_application = any(inside.owns_a_database(error.role or setting.role) for error in errors)
        is_for_all = not setting.role and (not setting.database or len(errors) >= AGAIN)
        if setting.is_on and errors and (is_an_application or is_for_all):
            causes.append((yield from _mended(inside, setting, errors)))
    server_wide = [own for own in inside.set_to("default_transaction_read_only") if not own.role and not own.database]
    if causes:
        inside.report(DB_REFUSES_WRITES, causes)
    else:
        inside.report(DB_REFUSES_WRITES, [_cause(own) for own in server_wide if own.is_on], Impact.DEGRADED)


def _timeouts(inside: Inside, *, logged: bool) -> Reading[list[Cause]]:
    causes = []
    for timeout in _TIMEOUTS:
        for setting, errors in _blamed(inside, timeout.name, timeout.error).items():
            is_absurd = 0 < setting.milliseconds <= timeout.absurd
            is_tight = 0 < setting.milliseconds < timeout.tight and len(errors) >= AGAIN
            if (is_absurd or is_tight) and logged == bool(errors):
                causes.append((yield from _mended(inside, setting, errors)))
    return causes


def _lost_tables(inside: Inside) -> Reading[list[Cause]]:
    """The path is to blame if what was asked for is in the schema that it leaves out."""
    causes = []
    for setting, errors in _blamed(inside, "search_path", _NO_RELATION).items():
        if len(errors) < AGAIN or "public" in setting.value:
            continue
        wanted = {f"public.{name}" for name in re.findall(_NO_RELATION, errors[-1].text)}
        answers = yield from together(inside.cluster.ask(Privileges, own) for own in inside.meant_by(errors[-1]))
        if there := next((row for rows in answers for row in rows.seen if row.full_name in wanted), None):
            causes.append((yield from _mended(inside, setting, errors, f"There is {there.full_name}.")))
        else:
            causes.append(_cause(setting, errors))
    return causes


def _named_by_errors(inside: Inside) -> Reading[list[Cause]]:
    """Any setting that is not at its default, and that errors name or imply."""
    causes = []
    for name in dict.fromkeys(setting.name for setting in inside.settings):
        error = _IMPLIED.get(name) or rf"(?i).*\b{re.escape(name)}\b"
        if name not in _IMPLIED and ("_" not in name or _JUDGED_ELSEWHERE.search(name)):
            continue
        for setting, entries in _blamed(inside, name, error).items():
            errors = [entry for entry in entries if entry.level in ("ERROR", "FATAL") and entry.role]
            if len(errors) < AGAIN or (setting.file and inside.has_reloaded_since(errors[-1])):
                continue
            is_left_behind = name in _IMPLIED and (yield from _is_left_behind(inside, setting))
            causes.append((yield from _mended(inside, setting, errors)) if is_left_behind else _cause(setting, errors))
    return causes


def _is_left_behind(inside: Inside, setting: Setting) -> Reading[bool]:
    """The server does not record when a role or a database was altered, so there the errors must speak alone."""
    if setting.name == "temp_file_limit":  # a larger one guards the disk against a query that runs away
        return re.fullmatch(r"\d{1,4} ?(?:kB)?|\d ?MB", setting.value) is not None
    if not setting.file or inside.cluster.service.container:
        return not setting.file
    written = Written(setting.name, setting.value, setting.file, setting.line, setting.evidence)
    reversal = yield from reversal_of(written)
    return reversal is not None and reversal.value is None


def _no_vacuum(inside: Inside) -> Reading[list[Cause]]:
    off = [own for name in ("autovacuum", "track_counts") for own in inside.set_to(name) if not own.is_on]
    detail = "Dead rows pile up, and the planner's statistics go stale."
    return (yield from together(_mended(inside, setting, (), detail) for setting in off if not setting.role))


def _blamed(inside: Inside, name: str, error: str) -> dict[Setting, list[Entry]]:
    """Each place where it is set, with the errors of the sessions for which that place decides."""
    blamed: dict[Setting, list[Entry]] = {setting: [] for setting in inside.set_to(name)}
    for entry in inside.logged(error) if blamed else ():
        if deciding := next((setting for setting in blamed if _applies(setting, entry)), None):
            blamed[deciding].append(entry)
    return blamed


def _applies(setting: Setting, entry: Entry) -> bool:
    return not entry.role or (setting.role in ("", entry.role) and setting.database in ("", entry.database))


def _cause(setting: Setting, errors: Sequence[Entry] = (), detail: str = "") -> Cause:
    said = f'Clients are told "{errors[-1].text}".' if errors else ""
    evidence = [*setting.evidence, *(errors[-1].line.evidence if errors else ())]
    return Cause(str(setting), evidence, f"Unless that is meant, {resetting(setting)}.", f"{said} {detail}".strip())


def _mended(inside: Inside, setting: Setting, errors: Sequence[Entry], detail: str = "") -> Reading[Cause]:
    cause = _cause(setting, errors, detail)
    return (yield from unless_incomplete(taken_back(cause, inside.cluster, setting))) or cause


def _next_start(inside: Inside) -> Reading[None]:
    rules = (yield from inside.cluster.ask(HbaRule)).seen
    causes = [_rejected(setting) for setting in inside.settings if setting.error]
    causes += [
        Cause(f"{rule.file} line {rule.line}: {rule.error}", rule.evidence, "Correct that line, and reload.")
        for rule in rules
        if rule.error
    ]
    inside.report(CONFIG_BROKEN, causes, test=_ERRORS, trouble="would not survive a restart")


def _rejected(setting: Setting) -> Cause:
    what = f" ({setting.name} = {setting.value})" if setting.name else ""
    summary = f"{setting.file} line {setting.line}{what}: {setting.error}" if setting.file else setting.error
    return Cause(summary, setting.evidence, "Correct that line, and reload.", "The server runs on what it read before.")
