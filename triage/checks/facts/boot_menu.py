"""The boot menu: GRUB's configuration, and entries of the Boot Loader Specification."""

import posixpath
import re
from dataclasses import dataclass, field

from triage.checks.engine import Reading
from triage.checks.facts.kernels import version_order
from triage.checks.facts.texts import Excerpts, grep_globs
from triage.core.models import Evidence
from triage.core.regex import Regex

_FILES = "/boot/grub*/grub.cfg /boot/loader/entries/*.conf /boot/efi/loader/entries/*.conf /efi/loader/entries/*.conf"
_LINES = r"^[[:space:]]*(### BEGIN|menuentry|linux|initrd|options)"
_LINE = Regex(r"\s*(linux|initrd|options)(?:16|efi)?\s+(\S.*)")


@dataclass
class MenuEntry:
    file: str
    kernel: str = ""
    initrds: list[str] = field(default_factory=list)
    root: str = ""
    evidence: dict[str, tuple[Evidence, ...]] = field(default_factory=dict)  # by the path or device that it names

    @property
    def is_grub(self) -> bool:
        return self.file.endswith("/grub.cfg")

    @property
    def version(self) -> str:
        return self.kernel.partition("vmlinuz-")[2]

    def places(self, path: str) -> list[str]:
        """Where a file may be. A loader's paths start at the top of a filesystem, above any subvolume or dataset."""
        if not re.fullmatch(r"/[^$(){}*]+", path):
            return []
        top = "/boot" if self.is_grub else self.file.partition("/loader/")[0]
        below = re.sub(r"^.*(?:/boot|@[^/]*)(?=/)", "", path)
        return list(map(posixpath.normpath, (top + below, top + path, f"/boot{below}", path)))

    def take(self, keyword: str, words: list[str], evidence: tuple[Evidence, ...]) -> None:
        if keyword == "initrd":
            self.initrds += words
            self.evidence |= dict.fromkeys(words, evidence)
            return
        if keyword == "linux":
            self.kernel = words[0]
            self.evidence[self.kernel] = evidence
        if roots := [word.removeprefix("root=").strip("\"'") for word in words if word.startswith("root=")]:
            self.root = roots[-1]
            self.evidence[self.root] = evidence


def boot_menu() -> Reading[list[MenuEntry]]:
    return parse_menu((yield from grep_globs(_FILES, _LINES)))


def parse_menu(excerpts: Excerpts) -> list[MenuEntry]:
    """The likeliest default comes first: GRUB's first entry, or else the one with the highest version."""
    entries = []
    for file, lines in excerpts.lines.items():
        entries.append(MenuEntry(file))
        is_ours = True
        for line in lines:
            if line.startswith("### BEGIN"):  # other sections boot other systems, from other disks
                is_ours = re.search(r"/\d+_linux(?:_zfs)? ", line) is not None
            elif is_ours and (parts := _LINE.fullmatch(line.rstrip())):
                if parts[1] == "linux" and entries[-1].is_grub:
                    entries.append(MenuEntry(file))
                entries[-1].take(parts[1], [word.strip("\"'") for word in parts[2].split()], excerpts.quote(file, line))
    grub = [entry for entry in entries if entry.kernel and entry.is_grub]
    others = [entry for entry in entries if entry.kernel and not entry.is_grub]
    return grub + sorted(others, key=lambda entry: version_order(entry.kernel), reverse=True)
