"""Makes a patch show whole files, since only a line far above a value may tell that it is a secret."""

from itertools import groupby

from triage.core.gate.arguments import Call
from triage.core.gate.verdict import Objection
from triage.core.regex import Regex

NOTE = "A patch is made of whole files, so that secrets can be recognised. A pipe sees it so; here it is shortened."
CAP = 2 * 2**20  # bytes of it that are fetched

_PATCH = "--patch|--unified"
_NO_PATCH = "--stat|--numstat|--shortstat|--summary|--name-only|--name-status|--no-patch|--quiet|--brief"
_HUNK = Regex(r"(?m)^(@@ -.*\n)((?:[-+ \\].*\n)*)")
_CONTEXT = 3  # lines
_WHOLE_FILES = "-U1000000"
# Unchanged lines would be indented as on one side only, and the other side could not be put together.
_IGNORE_INDENTS = ("--ignore-all-space", "--ignore-space-change", "--ignore-tab-expansion")


def printed_by(call: Call) -> bool:
    """Of a call of git or diff."""
    verb = call.title.split()[-1]
    return call.has(_PATCH) or (verb in ("show", "diff") and not call.has(_NO_PATCH))


def widen(call: Call) -> None:
    if option := next(filter(call.has, _IGNORE_INDENTS), None):
        raise Objection(option, "hides the indentation by which a secret is recognised in a patch; leave it out")
    last_option = max(set(range(call.separator)).difference(call.operands), default=-1)
    call.insert(last_option + 1, [_WHOLE_FILES])


def narrowed(redacted: str) -> str:
    """Without the unchanged lines that are far from any change."""
    return _HUNK.sub(lambda hunk: hunk[1] + _near_changes(hunk[2]), redacted)


def _near_changes(hunk: str) -> str:
    kept = []
    for unchanged, run in groupby(hunk.split("\n")[:-1], lambda line: line.startswith(" ")):
        lines = list(run)
        if unchanged and len(lines) > 3 * _CONTEXT:
            lines[_CONTEXT:-_CONTEXT] = [f"[... {len(lines) - 2 * _CONTEXT:,} unchanged lines ...]"]
        kept += lines
    return "".join(f"{line}\n" for line in kept)
