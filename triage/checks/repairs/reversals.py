"""Takes back the line of a setting by which a server fails. Only that setting's lines are read: others hold secrets."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, gather, read, unless_incomplete
from triage.checks.facts.files import stat_files
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.store_files import Written
from triage.checks.repairs.copies import copies_of
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.text import duration
from triage.core.values import value_class

_LATELY = 3 * 86400  # a file takes effect at the next restart, which may be days later
_PLAIN = Regex(r"[\w.,:$\[\] =/'\"-]*+")  # what sed writes as it stands


@value_class
class Reversal:
    written: Written
    value: str | None  # as it was; None if the line was not there
    is_from_a_copy: bool  # if not, all that is known is that its file was changed lately
    step: str
    reason: str
    evidence: tuple[Evidence, ...]

    @property
    def title(self) -> str:
        name, where = self.written.name, self.written.where
        return f"Take {name} out of {where}" if self.value is None else f"Put {name} back to {self.value} in {where}"

    def beside(self, cause: Cause) -> Cause:
        return replace(
            cause, detail=f"{cause.detail} {self.reason}".strip(), evidence=(*cause.evidence, *self.evidence)
        )


def reversal_of(written: Written) -> Reading[Reversal | None]:
    """None unless its file was changed lately. The caller judges whether the earlier value cures, and is as safe."""
    return unless_incomplete(_reversal_of(written))


def _reversal_of(written: Written) -> Reading[Reversal | None]:
    files, now = yield from gather(stat_files([written.path]), target_time())
    file = files.get(written.path)
    if not file or not now or now.time - file.modified > _LATELY:
        return None
    changed = f"{written.path} was changed {duration(max(now.time - file.modified, 0))} ago"
    removal = _edit(written, "s|^|# |")
    copies = yield from copies_of(written.path)
    if not copies or not (yield from _was_made_since(copies[0], now.time - _LATELY)):
        return Reversal(written, None, False, removal, f"{changed}.", file.evidence)
    name = re.sub("[-_]", "[-_]", written.name)
    earlier = yield from read(command("grep", "-iE", f"^[[:space:]]*{name}([[:space:]=]|$)", copies[0]))
    if earlier.exit_code == 1:
        return Reversal(written, None, True, removal, f"{changed}, and {copies[0]} lacks that line.", file.evidence)
    line = earlier.lines[-1].partition("#")[0].strip() if earlier.ok and earlier.lines else ""
    value = line[len(written.name) :].strip(" \t='\"")
    if not value or value == written.value or not _PLAIN.fullmatch(line):
        return None
    reason = f"{changed}, and the earlier copy {copies[0]} has `{line}`."
    return Reversal(written, value, True, _edit(written, f"s|.*|{line}|"), reason, earlier.quote(line))


def _was_made_since(copy: str, moment: float) -> Reading[bool]:
    """An old copy says nothing of the last change. `cp -p` keeps the time of the content, so the inode's is asked."""
    made = (yield from read(command("stat", "-c", "%Z", copy))).stdout.strip()
    return made.isdigit() and int(made) >= moment


def _edit(written: Written, script: str) -> str:
    return command("sed", "-i", "--follow-symlinks", f"{written.number}{script}", written.path)
