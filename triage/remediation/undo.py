"""An undo is a remediation like any other. It puts back only what the original changed."""

from triage.core.change import DiscardStep, Remediation, RestoreStep, Step, Touched
from triage.core.errors import FileError, Refused
from triage.core.models import CommandStep, Rationale
from triage.core.paths import folders_above
from triage.core.place_words import kinds_in_words
from triage.core.progress import Progress
from triage.core.text import one_line, plural
from triage.core.transport import PathInfo
from triage.remediation import pins
from triage.remediation.current_state import look
from triage.remediation.effects import Effects
from triage.remediation.prepare import assemble
from triage.remediation.restore import check_folders, check_room
from triage.remediation.reversal import Reversal, Versions, own_changes, reversal_of, versions_of
from triage.remediation.undo_preview import Preview, left_alone, some
from triage.remediation.workbench import Workbench


def prepare_undo(bench: Workbench, original: Progress) -> Remediation:
    was = original.remediation
    versions = versions_of(bench, original) if original.protection else Versions((), {}, {}, {}, {}, True)
    reversal = reversal_of(versions)
    if not (reversal.paths or was.rollback_commands):
        kinds = kinds_in_words(place.path for place in versions.touched) or "files"
        as_they_were = f"The {kinds} that it touched are already as they were."
        why_not = " ".join(left_alone(reversal.left_alone)) or as_they_were
        raise Refused(f"There is nothing to undo of {was.id}. {why_not}")
    restore = reversal.as_step(was.id)
    steps: list[Step] = [
        *(CommandStep(command=command) for command in was.before_restore_commands),
        *([restore] if reversal.paths else []),
        *(CommandStep(command=command) for command in was.rollback_commands),
    ]
    check_folders(bench, restore, versions)
    preview = Preview(bench, was, versions, reversal)
    warnings = list(preview.warnings())
    effects = _effects(bench, versions, reversal)
    undo = assemble(bench, _rationale(was, reversal), steps, effects, warnings, _pins(versions, reversal))
    check_room(bench, undo, restore, versions)
    diffs = tuple(preview.diffs() if step is restore else "" for step in steps)
    return undo.model_copy(update={"undoes": was.id, "diffs": diffs})


def prepare_discard(bench: Workbench, original: Progress) -> Remediation:
    was = original.remediation
    why = Rationale(
        title=f"Discard the snapshot of: {was.title}",
        rationale="A snapshot holds on to space for as long as it exists.",
        expected_effect=f"The space is freed, and {was.id} can no longer be undone.",
        rollback_plan="None: a discarded snapshot is gone.",
        verify=(),
        fixes=(),
    )
    step = DiscardStep(remediation=was.id, commands=tuple(taken.discard for taken in original.snapshots_taken))
    return assemble(bench, why, [step], Effects(beyond_files=["A discarded snapshot cannot be brought back."]))


def differences(bench: Workbench, step: RestoreStep) -> list[str]:
    """How the restored paths still differ from what the step was to make of them."""
    taken = bench.session.state.remediations[step.remediation].protection
    assert taken
    touched = [Touched(path=path) for path in (*step.replace, *step.remove, *step.merge)]
    touched += [Touched(path=path, metadata_only=True) for path in step.reset]
    try:
        before, now = bench.vault.before(taken), look(bench.transport, touched).manifest
    except (FileError, Refused) as error:
        return [f"The files could not be compared: {error}."]
    wrong = [path for path in (*step.remove, *step.replace) if now.get(path) != before.get(path)]
    wrong += [path for path in step.reset if path not in now or now[path].ownership != before[path].ownership]
    wrong += [path for path, checksum in step.merge.items() if path not in now or now[path].content != checksum]
    return some([f"{one_line(path)} is not as it was." for path in dict.fromkeys(wrong)])


def success_of(step: RestoreStep) -> str:
    """It claims no more than was compared."""
    sentences = []
    if step.left_alone:
        sentences += [
            "Not everything was put back.",
            *left_alone(step.left_alone),
            "The rest was, and has been compared.",
        ]
    elif step.replace or step.remove:
        sentences.append("What was restored matches the originals, by checksum and metadata.")
    elif step.reset:
        sentences.append("Owners and modes are as they were.")
    if step.merge:
        sentences.append(f"In {plural(len(step.merge), 'file')}, its own lines were reversed, as shown.")
    return " ".join(sentences)


def still_changed(bench: Workbench, progress: Progress) -> list[str]:
    if progress.protection is None:
        return []
    touched = progress.remediation.protection.touched
    return list(own_changes(bench.vault.before(progress.protection), look(bench.transport, touched).manifest, touched))


def _rationale(was: Remediation, reversal: Reversal) -> Rationale:
    kinds = kinds_in_words(reversal.paths)
    effect = f"Its changes to the {kinds} are taken back." if kinds else "Its rollback commands run."
    beyond_recall = [f"This does not come back: {was.irreversible}"] if was.irreversible else []
    return Rationale(
        title=f"Undo: {was.title}",
        rationale=f'"{was.title}" ({was.id}) is to be taken back. Its plan for that: {was.rollback_plan}',
        expected_effect=" ".join([effect, *was.protection.not_undone, *beyond_recall]),
        rollback_plan="",
        verify=(),
        # They make a service let go of its files, and read them again, so they suit either direction.
        before_restore_commands=was.before_restore_commands if reversal.paths else (),
        rollback_commands=was.rollback_commands if reversal.paths else (),
        fixes=(),
    )


def _topmost(versions: Versions, reversal: Reversal) -> list[str]:
    """The paths to change, without those in a folder that has yet to come back."""
    coming = {path for path in reversal.replace if path not in versions.now or versions.now[path].kind != "folder"}
    return [path for path in reversal.paths if coming.isdisjoint(folders_above(path))]


def _effects(bench: Workbench, versions: Versions, reversal: Reversal) -> Effects:
    effects, whole = Effects(), reversal.whole
    for path in _topmost(versions, reversal):
        if found := versions.now.get(path):
            info = PathInfo(path, path, "file" if found.kind == "file" else "other", found.size - found.unstored)
        else:
            info = PathInfo(path, path, "missing")
        effects.add(info, Touched(path=path, metadata_only=path not in whole))
        if found and path in whole and path in versions.before and versions.before[path].kind != found.kind:
            effects.add_as_remade(path)
    files = {path for path, found in versions.now.items() if found.kind == "file"}
    effects.beyond_files += bench.changes.limits_of_restoring(sorted(files & {*reversal.replace, *reversal.merge}))
    return effects


def _pins(versions: Versions, reversal: Reversal) -> pins.Pins:
    """Every path is pinned, but for a log that is being written and is known to lose its newest lines."""
    whole, paths = reversal.whole, _topmost(versions, reversal)
    loose = dict.fromkeys(
        path for path in reversal.overwritten if path in whole and pins.is_log(path) and path in versions.now
    )
    states = {path: pins.state_of(versions.now.get(path), metadata_only=path not in whole) for path in paths}
    return pins.Pins({path: state for path, state in states.items() if path not in loose}, list(loose))
