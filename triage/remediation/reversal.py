"""Works out, path by path, how to take back what a remediation changed, and nothing else."""

import hashlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from triage.core.change import Coverage, RestoreStep, Touched
from triage.core.errors import FileError, Refused
from triage.core.lines import take_back
from triage.core.models import EditStep
from triage.core.paths import folders_above
from triage.core.progress import Progress
from triage.core.windows_places import is_on_disk
from triage.remediation.current_state import look
from triage.remediation.manifest import Entry, Manifest, Texts
from triage.remediation.pins import is_log
from triage.remediation.text_form import encoded_like, encoding_of, text_of
from triage.remediation.workbench import Workbench

_CAPABILITIES = "SCHILY.xattr.security.capability"


@dataclass(frozen=True)
class Versions:
    """The touched paths before the change, as it left them, and now."""

    touched: Sequence[Touched]
    before: Manifest
    after: Manifest
    now: Manifest
    texts: Texts
    seen_to_finish: bool
    edited: Container[str] = ()  # the files of its edit steps
    as_root: bool = True

    def text(self, entry: Entry | None) -> str | None:
        """Empty where there is no file. None if it is not text, or was not kept."""
        if entry is None:
            return ""
        content = self.texts.get(entry.content) if entry.kind == "file" else None
        return None if content is None else text_of(content)

    def merged(self, path: str) -> bytes | None:
        """The file as it is now, without the change's own lines."""
        before, after, now = (self.text(manifest.get(path)) for manifest in (self.before, self.after, self.now))
        if before is None or after is None or now is None or path not in self.after or path not in self.now:
            return None
        text = take_back(before, after, now).text
        left, found = self.texts[self.after[path].content], self.texts[self.now[path].content]
        was = self.texts[self.before[path].content] if path in self.before else left
        if encoding_of(was) == encoding_of(left) == encoding_of(found):
            return text.encode(encoding_of(found), "surrogateescape")
        try:  # the change's own conversion is taken back, and a later one is kept
            return encoded_like(was if encoding_of(found) == encoding_of(left) else found, text)
        except Refused:
            return None


@dataclass
class Reversal:
    replace: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    reset: list[str] = field(default_factory=list)
    merge: dict[str, bytes] = field(default_factory=dict)
    overwritten: list[str] = field(default_factory=list)  # what others have done to these since will be lost
    left_alone: dict[str, str] = field(default_factory=dict)  # with the reason

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*self.replace, *self.remove, *self.merge, *self.reset]))

    @property
    def whole(self) -> set[str]:
        """Those of which more than the owner and mode changes."""
        return {*self.replace, *self.remove, *self.merge}

    def as_step(self, remediation_id: str) -> RestoreStep:
        return RestoreStep(
            remediation=remediation_id,
            replace=tuple(self.replace),
            remove=tuple(self.remove),
            reset=tuple(self.reset),
            merge={path: hashlib.sha256(content).hexdigest() for path, content in self.merge.items()},
            left_alone=self.left_alone,
        )


def versions_of(bench: Workbench, original: Progress) -> Versions:
    remediation = original.remediation
    if original.protection is None:
        raise Refused(f"The backup of {remediation.id} has been discarded.")
    touched = remediation.protection.touched
    before, after = bench.vault.before(original.protection), bench.vault.after(remediation.id)
    programs = [Touched(path=path) for path, entry in before.items() if _CAPABILITIES in entry.attributes]
    try:
        now, texts = look(bench.transport, [*touched, *programs], lambda path, entry: entry != before.get(path))
    except FileError as error:
        raise Refused(f"The files to restore cannot be read: {error}.") from error
    rewritten = [path for path, entry in now.items() if entry.content in texts]
    earlier = {manifest[path].content for manifest in (before, after or {}) for path in rewritten if path in manifest}
    if earlier - texts.keys():
        texts |= bench.vault.texts(remediation.id, earlier)
        texts |= _as_edited(texts, [step for step in remediation.steps if isinstance(step, EditStep)], earlier)
    left = now if after is None else after
    return Versions(touched, before, left, now, texts, after is not None, remediation.pinned, bench.identity.root)


def _as_edited(texts: Texts, edits: Sequence[EditStep], wanted: set[str]) -> Texts:
    """An older backup does not hold the text that a change left, but the edits tell it."""
    edited = {}
    for text in [b"", *texts.values()] if wanted - texts.keys() else ():
        for edit in edits:
            if edit.old or not text:
                text = text.replace(edit.old.encode(), edit.new.encode(), 1)
                edited[hashlib.sha256(text).hexdigest()] = text
    return {checksum: text for checksum, text in edited.items() if checksum in wanted}


def own_changes(before: Manifest, after: Manifest, touched: Sequence[Touched]) -> dict[str, bool]:
    """The paths that differ in a way that the steps can account for, each with whether more than its metadata does."""
    coverage, changes = Coverage(touched), {}
    for path in sorted(before.keys() | after.keys()):
        was, left = before.get(path), after.get(path)
        if was == left:
            continue
        ways = coverage.of(path)
        rewrites = any(way.rewrites for way in ways)
        if was is None or left is None:
            if rewrites or (was and any(way.only_removes for way in ways)):
                changes[path] = True
        elif rewrites:
            changes[path] = (was.kind, was.content) != (left.kind, left.content)
        elif was.kind == left.kind:
            new_owner = was.ownership != left.ownership and not all(way.only_removes for way in ways)
            if new_owner or (was.attributes != left.attributes and any(way.attributes_only for way in ways)):
                changes[path] = False
    return changes


def reversal_of(versions: Versions) -> Reversal:
    reversal, coverage = Reversal(), Coverage(versions.touched)
    for path, whole in own_changes(versions.before, versions.after, versions.touched).items():
        if versions.before.get(path) == versions.now.get(path):
            continue
        if whole:
            _reverse_content(reversal, versions, path)
        else:
            _reverse_metadata(reversal, versions, path, only_ownership=coverage.is_metadata_only(path))
    removed = set(reversal.remove)
    in_use = {folder for path in versions.now.keys() - removed for folder in folders_above(path) if folder in removed}
    reversal.left_alone |= dict.fromkeys(sorted(in_use), "it now holds other files")
    reversal.remove = sorted(removed - in_use, reverse=True)
    reversal.replace = [path for path in reversal.replace if path not in in_use]
    return reversal


def _reverse_metadata(reversal: Reversal, versions: Versions, path: str, *, only_ownership: bool) -> None:
    """The change left the content alone, so older content never comes back: it may be a live database's."""
    was, left, found = versions.before[path], versions.after[path], versions.now.get(path)
    if found is None or found.kind != was.kind:
        reversal.left_alone[path] = "it is gone, or was replaced since"
        return
    if only_ownership:  # chown drops a program's capabilities
        lost_attributes = _CAPABILITIES in was.attributes.keys() - found.attributes.keys()
    else:
        lost_attributes = was.attributes not in (left.attributes, found.attributes)
    if lost_attributes and found.content == was.content:
        reversal.replace.append(path)
    elif lost_attributes:
        reversal.left_alone[path] = "its ACLs and attributes would come back only with its old content"
    elif found.ownership != was.ownership:
        reversal.reset.append(path)
    if path not in reversal.left_alone and found.ownership not in (was.ownership, left.ownership):
        reversal.overwritten.append(path)


def _reverse_content(reversal: Reversal, versions: Versions, path: str) -> None:
    was, left, found = (manifest.get(path) for manifest in (versions.before, versions.after, versions.now))
    if was and was.kind == "socket":
        if not (found and found.kind == "socket"):
            reversal.left_alone[path] = "it was a socket, which only its program can make again"
        return None
    changed_since = left and found and found.kind == "file" and found.content != left.content
    if was is None and changed_since and path not in versions.edited:  # a copy or a moved file is of one piece
        reversal.left_alone[path] = "it has been written to since, so it is kept"
        return None
    merged = versions.merged(path) if left and found and _keeps_the_file(versions, path) else None
    if merged is not None and (was or merged):
        return _reverse_lines(reversal, versions, path, merged)
    if was and found and was.kind == found.kind == "folder" and was.attributes == found.attributes:
        reversal.reset.append(path)
    elif was:
        reversal.replace.append(path)
    if found and (was is None or was.kind != found.kind):
        reversal.remove.append(path)
    if found != left:
        reversal.overwritten.append(path)


def _keeps_the_file(versions: Versions, path: str) -> bool:
    """Whether to change lines in the file that is there, and not to put the old file in its place."""
    was, left, found = versions.before.get(path), versions.after[path], versions.now[path]
    if not is_on_disk(path):
        return False
    if found == left:  # only root can give a file to its old owner
        return not versions.as_root and was is not None and was.attributes == found.attributes
    emptied_log = was is not None and is_log(path) and left.size < was.size  # it would never hold still to be merged
    return not emptied_log


def _reverse_lines(reversal: Reversal, versions: Versions, path: str, merged: bytes) -> None:
    was, left, found = versions.before.get(path), versions.after[path], versions.now[path]
    if hashlib.sha256(merged).hexdigest() != found.content:
        reversal.merge[path] = merged
    elif was is None or was.content != found.content:
        reversal.left_alone[path] = "the lines to reverse have been moved or taken out since"
    if was and was.ownership not in (left.ownership, found.ownership):
        reversal.reset.append(path)
    if was and was.attributes not in (left.attributes, found.attributes):
        reversal.left_alone[path] = "its ACLs and attributes would come back only with its old content"
