"""A server that is read-only, limits by which clients fail, and a tmpdir that cannot be used."""

import math
import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from triage.checks.engine import Cause, Reading, separately, together
from triage.checks.facts.mysql_rows import Variable
from triage.checks.facts.store_clients import Heard
from triage.checks.rulebook.databases import DB_REFUSES_WRITES, DB_SETTING
from triage.checks.rules.databases.folders import obstacle_at
from triage.checks.rules.databases.mysql.inside import Inside
from triage.checks.rules.databases.mysql.variables import traced
from triage.core.models import Impact
from triage.core.regex import Regex

_READ_ONLY = r"running with the --(?:super-)?read-only|in a READ ONLY transaction|innodb_force_recovery|is read only"
_STOP_WRITES = ("read_only", "transaction_read_only", "tx_read_only", "innodb_read_only", "innodb_force_recovery")
_DROPPED = r"server has gone away|Lost connection to \w* ?server|disconnected by the server because of inactivity"
_NEVER_RELAXED = Regex(r"secure|ssl|tls|password|sync|flush|log_bin|infile|doublewrite|strict|checks$|primary_key")
_JUDGED_ELSEWHERE = Regex(r"read_only|connect|force_recovery|tmpdir|^version$|^sql_mode$")
_UNLIMITED = math.inf


class _Limit(NamedTuple):
    error: str
    default: float = _UNLIMITED
    usual: float = _UNLIMITED  # the error has other causes, unless the value is below this


_LIMITS = {
    "max_allowed_packet": _Limit(r"bigger than 'max_allowed_packet'|larger than max_allowed_packet", 2**24),
    "max_statement_time": _Limit(r"max_statement_time exceeded"),
    "max_execution_time": _Limit(r"maximum statement execution time exceeded"),
    "max_join_size": _Limit(r"more than MAX_JOIN_SIZE rows"),
    "max_prepared_stmt_count": _Limit(r"more than max_prepared_stmt_count", 16382),
    "max_session_mem_used": _Limit(r"with the --max-(?:session|thread)-mem-used"),
    "max_binlog_cache_size": _Limit(r"more than 'max_binlog_cache_size'"),
    "tmp_disk_table_size": _Limit(r"The table '\S*#sql\S*' is full"),
    "max_heap_table_size": _Limit(r"The table '[^'#]*' is full", 2**24, 2**24),
    "sort_buffer_size": _Limit(r"Out of sort memory", 2**18),
    "group_concat_max_len": _Limit(r"was cut by GROUP_CONCAT", 1024),
    "wait_timeout": _Limit(_DROPPED, 28800, 60),
    "idle_transaction_timeout": _Limit(_DROPPED, usual=10),
    "require_secure_transport": _Limit(r"insecure transport are prohibited"),
    "sql_safe_updates": _Limit(r"You are using safe update mode"),
    "binlog_format": _Limit(r"impossible to write to binary log since BINLOG_FORMAT = STATEMENT"),
}
_MODES = {
    "ONLY_FULL_GROUP_BY": r"sql_mode=only_full_group_by|isn't in GROUP BY|Mixing of GROUP columns",
    "NO_ZERO_": r"Incorrect date(?:time)? value: \\?'0000|Invalid default value for",
    "ANSI_QUOTES": r"Unknown column \S+ in",
    "STRICT_": r"doesn't have a default value|Data too long for column|Incorrect \w+ value",
}


def examine(inside: Inside) -> Reading[None]:
    yield from separately([_read_only(inside), _harmful(inside)])


def _read_only(inside: Inside) -> Reading[None]:
    if not (name := next(filter(inside.is_on, _STOP_WRITES), "")):
        return
    variable, errors = inside.variables[name], inside.heard.from_clients(_READ_ONLY)
    sources = [channel["Source_Host"] for channel in inside.channels.whole]
    is_replica = bool(sources) or inside.is_on("group_replication_group_name") or inside.is_on("wsrep_on")
    if is_replica and not errors:
        return
    role = f"it is a replica of {', '.join(sources) or 'its group'}" if is_replica else "it is no replica"
    cause = Cause(f"{variable}, and {role}")
    if errors:
        cause = replace(cause, evidence=errors[-1].evidence, detail=str(errors[-1]))
    # One that keeps a binary log which nobody fetches may be an old primary, fenced off after a failover.
    is_primary = not inside.is_on("log_bin") or any(own.command.startswith("Binlog Dump") for own in inside.sessions)
    may_mend = is_primary and not is_replica and not name.startswith("innodb")
    cause = yield from traced(cause, inside, variable, may_mend=may_mend, needs_a_copy=not errors)
    inside.report(DB_REFUSES_WRITES, [cause])


def _harmful(inside: Inside) -> Reading[None]:
    heard = inside.heard_for(DB_SETTING)
    suspects = [own for own in inside.variables.values() if not own.is_default or own.name == "max_allowed_packet"]
    found = yield from together(_failing_by(inside, heard, variable) for variable in suspects)
    causes = [cause for cause in (*found, (yield from _too_strict(inside, heard))) if cause]
    inside.report(DB_SETTING, [*causes, *(yield from _unusable_tmpdirs(inside))], Impact.SERVICE_DOWN)


def _failing_by(inside: Inside, heard: Heard, variable: Variable) -> Reading[Cause | None]:
    """A variable that errors imply, or any other that a client's error names."""
    name, limit = variable.name, _LIMITS.get(variable.name)
    if limit:
        is_in_force = 0 < _number(variable.value) < limit.usual
        errors = heard.from_any(limit.error) if is_in_force or variable.value in ("ON", "STATEMENT") else []
    elif "_" in name and not _JUDGED_ELSEWHERE.search(name):
        errors = heard.from_clients(rf"(?i)(?:error|exception|SQLSTATE).{{0,300}}\b{name.replace('_', '[-_]')}\b")
    else:
        return None
    if len(errors) < (1 if variable.was_set_while_running else 2):
        return None
    cause = Cause(f"clients fail by {variable}", errors[-1].evidence, detail=str(errors[-1]))
    may_mend = not _NEVER_RELAXED.search(name) and (limit is not None or variable.was_set_while_running)
    cures = partial(_is_looser, variable, limit) if limit else bool
    return (yield from traced(cause, inside, variable, may_mend=may_mend, cures=cures, needs_a_copy=False))


def _is_looser(variable: Variable, limit: _Limit, meant: str) -> bool:
    if not (now := _number(variable.value)):
        return True
    return (limit.default if meant == "DEFAULT" else _number(meant) or _UNLIMITED) > now


def _number(value: str) -> float:
    return float(value) if re.fullmatch(r"\d++(?:\.\d++)?", value) else 0


def _too_strict(inside: Inside, heard: Heard) -> Reading[Cause | None]:
    """Without a STRICT mode, values are cut short in silence. So that one is only ever put back to a known value."""
    variable = inside.variables.get("sql_mode")
    if not variable or variable.is_default:
        return None
    errors = {mode: heard.from_any(error) for mode, error in _MODES.items() if mode in variable.value}
    least = 1 if variable.was_set_while_running else 2
    if not (mode := next((mode for mode, own in errors.items() if len(own) >= least), "")):
        return None
    is_a_default = mode == "STRICT_" or (mode != "ANSI_QUOTES" and "MariaDB" not in inside.variables["version"].value)

    def cures(meant: str) -> bool:
        return not is_a_default if meant == "DEFAULT" else not re.search(f"(?i){mode}|TRADITIONAL|ANSI'", meant)

    cause = Cause(f"clients fail by {variable}", errors[mode][-1].evidence, detail=str(errors[mode][-1]))
    return (yield from traced(cause, inside, variable, cures=cures, needs_a_copy=mode == "ANSI_QUOTES"))


def _unusable_tmpdirs(inside: Inside) -> Reading[list[Cause]]:
    causes = []
    tmpdir = inside.variables["tmpdir"]
    errors = inside.heard.from_any(r"Can't create/write to file|Error writing file '/|Disk (?:got )?full")
    for folder in tmpdir.value.split(":") if errors or not tmpdir.is_default else ():
        if obstacle := (yield from obstacle_at(folder, inside.server.service, "tmpdir")):
            cause = replace(obstacle.citing(*tmpdir.evidence), summary=f"{tmpdir}, and {obstacle.summary}")
            causes.append(replace(cause.citing(*errors[-1].evidence), detail=str(errors[-1])) if errors else cause)
    return causes
