"""What is new since each host's last fleet run.

The comparison is with what a fleet run last told, and not with the journal's last session. Otherwise a run that was
killed before it printed, or somebody's look at one host, would use up an alert that nobody was sent.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from triage.app.report import Report, ReportedGap
from triage.core.errors import TriageError
from triage.core.files import locked, write_whole
from triage.core.models import Gap, Level, Model
from triage.fleet.survey import Skipped, is_unfinished, is_unreachable, why_unfinished

Kind = Literal["unreachable", "unfinished", "new", "worse", "gap", "unseen", "gone", "back"]


class News(Model):
    host: str
    kind: Kind
    text: str
    key: str | None = None  # of a finding or a gap
    level: Level | None = None  # of a finding that is new or worse


class _Fault(Model):
    key: str
    level: Level
    title: str


class Told(Model):
    """How a host stood. Its findings and gaps are from the last run that could sweep it."""

    trouble: Literal["unreachable", "unfinished"] | None = None
    faults: dict[str, _Fault] = {}  # noqa: RUF012
    gaps: frozenset[str] = frozenset()
    accepted_gaps: frozenset[str] = frozenset()
    warnings: frozenset[str] = frozenset()  # that Triage gave in that run


_FILE = TypeAdapter(dict[str, Told])


class Memory:
    """Without its file everything is new once more, so to lose that loses no alert."""

    def __init__(self, home: Path) -> None:
        self._path, self._lock = home / "fleet-told.json", home / "fleet-told.lock"

    def recall(self) -> dict[str, Told]:
        try:
            return _FILE.validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return {}

    def remember(self, hosts: Mapping[str, Told]) -> None:
        try:
            with locked(self._lock):  # runs on other hosts may end at the same moment
                write_whole(self._path, _FILE.dump_json(self.recall() | dict(hosts), exclude_defaults=True))
        except OSError as error:
            raise TriageError(
                f"{self._path} cannot be written: {error.strerror}. Until it can, news is told again."
            ) from error


def compare(
    results: Sequence[Report | Skipped], earlier: Mapping[str, Told], warnings: Collection[str]
) -> tuple[list[News], dict[str, Told]]:
    """The news, and how each host stands now."""
    news, standing = list[News](), {}
    for result in results:
        before = earlier.get(result.target, Told())
        standing[result.target] = now = _standing(result, before).model_copy(update={"warnings": frozenset(warnings)})
        if now.trouble != before.trouble:
            news.append(News(host=result.target, kind=now.trouble or "back", text=_state_in_words(result)))
        if isinstance(result, Report) and result.overview:
            news += _of_findings(result, before, now)
            news += _of_gaps(result, before)
    return news, standing


def _standing(result: Report | Skipped, before: Told) -> Told:
    trouble = "unreachable" if is_unreachable(result) else "unfinished" if is_unfinished(result) else None
    if isinstance(result, Skipped) or not result.overview:
        return before.model_copy(update={"trouble": trouble})
    faults = {
        # A model numbers its findings afresh in each session.
        found.key if found.source == "rules" else found.title: _Fault(
            key=found.key, level=found.level, title=found.title
        )
        for found in result.findings
        if not (found.resolved or found.accepted)
    }
    gaps = frozenset(_name_of(gap) for gap in result.not_checked if not gap.accepted)
    accepted = frozenset(_name_of(gap) for gap in result.not_checked if gap.accepted)
    return Told(trouble=trouble, faults=faults, gaps=gaps, accepted_gaps=accepted)


def _state_in_words(result: Report | Skipped) -> str:
    return why_unfinished(result) if is_unfinished(result) else "It could be examined again."


def _of_findings(report: Report, before: Told, now: Told) -> Iterator[News]:
    for name, fault in now.faults.items():
        known = before.faults.get(name)
        if known is None or fault.level.rank > known.level.rank:
            kind: Kind = "worse" if known else "new"
            yield News(host=report.target, kind=kind, text=fault.title, key=fault.key, level=fault.level)
    accepted = {finding.key for finding in report.findings if finding.accepted and not finding.resolved}
    could_look = not now.trouble and now.gaps | now.accepted_gaps <= before.gaps | before.accepted_gaps
    for name, fault in before.faults.items():
        if name not in now.faults and name not in accepted:
            is_gone = could_look and name == fault.key  # that a model does not mention it again proves nothing
            yield News(host=report.target, kind="gone" if is_gone else "unseen", text=fault.title, key=fault.key)


def _of_gaps(report: Report, before: Told) -> Iterator[News]:
    for gap in report.not_checked:
        if not gap.accepted and _name_of(gap) not in before.gaps:
            yield News(host=report.target, kind="gap", text=f"{gap.check}: {gap.reason}", key=gap.key)


def _name_of(gap: ReportedGap) -> str:
    """Where it could hide an emergency, a check that fails for another reason is another gap."""
    return f"{gap.key} {Gap(check=gap.check, reason=gap.reason).kind_of_reason}" if gap.emergency else gap.key
