"""Variables that php-fpm is given, and wipes before its workers start. Only their names are read."""

import re
from collections.abc import Sequence

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.paths import paths_in
from triage.checks.facts.php import Pool, pools_of
from triage.checks.facts.texts import Place, last_match, text_of
from triage.checks.repairs import edits
from triage.checks.repairs.applications import older_copies, then_renewed
from triage.checks.rulebook.applications import APP_SETTING
from triage.checks.rules.applications.subject import Subject
from triage.core.regex import Regex

_ASKED_FOR = r"(getenv\(|_ENV\[).[A-Z][A-Z0-9_]+"
_OF_THE_REQUEST = Regex(r"(?:HTTPS?|SERVER|REMOTE|REQUEST|SCRIPT|DOCUMENT|QUERY|CONTENT|PATH|HOME|USER)(?:_|$)")
_SOMETHING_EMPTY = r"(?i)no password|password: NO|NOAUTH|user ''|environment"
_KEEPS = r"(?i)^\s*+clear_env\s*+=\s*+\"?(?:no|off|false|0)\b"


def examine(subject: Subject) -> Reading[None]:
    if not (said := subject.application.saying("")) or not (source := (yield from _source(subject))):
        return
    pools = yield from pools_of(subject.service)
    pools = [pool for pool in pools if pool.value("listen") == said[-1].upstream] or pools
    traces = " ".join(dict.fromkeys(complaint.whole for complaint in said))
    code = [path for path in dict.fromkeys([*subject.settings.files, *paths_in(traces)]) if path.endswith(".php")]
    if len(pools) == 1 and code and (cause := (yield from _wiped(subject, pools[0], code, source))):
        yield from subject.report(APP_SETTING, cause, said)


def _source(subject: Subject) -> Reading[str]:
    """The file that gives the master process its variables."""
    if subject.settings.environment or not subject.service.unit:
        return " and ".join(subject.settings.environment)
    setting = yield from read(command("grep", "-rls", "^Environment=", f"/etc/systemd/system/{subject.service.unit}.d"))
    return " and ".join(setting.lines)


def _wiped(subject: Subject, pool: Pool, code: Sequence[str], source: str) -> Reading[Cause | None]:
    if not (listen := pool.setting("listen")):
        return None
    file = yield from text_of(listen.path)
    asked = yield from read(command("grep", "-shoE", _ASKED_FOR, *code), about="the variables that the code reads")
    names = dict.fromkeys(re.findall(r"(?m)[(\[].([A-Z]\w++)$", asked.stdout))
    lost = [name for name in names if not _OF_THE_REQUEST.match(name) and not file.matching(rf"^\s*+env\[{name}\]")]
    if not lost or file.matching(_KEEPS):
        return None
    earlier = last_match((yield from older_copies(file)), rf"{_KEEPS}|^\s*+env\[(?:{'|'.join(lost)})\]")
    if not earlier and not subject.application.saying("|".join([_SOMETHING_EMPTY, *lost])):
        return None
    place = last_match([file], r"^[;\s]*+clear_env\s*+=") or Place(file, 0)
    summary = (
        f"the code reads {', '.join(lost)} from its environment, but the pool {pool.name} wipes what {source} "
        f"gives it, since {place.where} leaves clear_env on"
    )
    detail = f"The earlier copy {earlier.where} has `{earlier.line.strip()}`." if earlier else ""
    cause = Cause(summary, (*asked.quote(*asked.lines[:1]), *place.evidence), detail=detail)
    # By name, so that the rest of the master's environment stays hidden.
    lines = [file.line(listen.number), *(f"env[{name}] = ${name}" for name in lost)]
    edit = edits.rewrite(file, {listen.number: "\n".join(lines)})
    return then_renewed(cause.mended(f"Pass {', '.join(lost)} on to the pool {pool.name}", edit), subject.service)
