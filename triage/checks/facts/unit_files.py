"""The files that tell a service what to do."""

import re
from collections.abc import Iterable, Sequence

from triage.checks.engine import Reading, command, read, read_all, together
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.texts import Place, Text, text_of
from triage.checks.facts.units import Unit
from triage.core.gate.secret_paths import is_secret
from triage.core.regex import Regex

SYSTEM_PROGRAM = Regex(r"/(?:usr/)?s?bin/|/(?:usr/)?lib/systemd/|/(?:dev|proc|sys)/")
_SETTINGS_FILE = Regex(r"/etc/.*|.*\.(?:json|ya?ml|toml|ini|conf|cfg|cnf|env|properties)")
_OWN_PORT = Regex(
    r"(?i)(?:(?<![a-z_])(?:listen|bind|(?:https?_|server_)?port\b|http\.server)[\w-]*+|(?<!\S)-[pb])"
    r"[\s=:\"'(]*+(?:[\w.*\[\]:]*:|[\d.]*+[\"'], ?)?(\d{2,5})\b(?!\.)"
)
_MOST_FOLLOWED = 6
_LONG = 2000  # lines


class Setting(Place):
    """A line that has the form NAME=VALUE."""

    @property
    def name(self) -> str:
        return self.line.partition("=")[0].strip()

    @property
    def value(self) -> str:
        return self.line.partition("=")[2].strip()


def files_of(unit: Unit) -> Reading[list[Text]]:
    """The unit file, then its drop-ins."""
    return together(text_of(path) for path in unit.file_paths if is_plain(path))


def settings(files: Sequence[Text], name: str, value: str = "") -> list[Setting]:
    """The lines that give a setting a value which holds this one. `name` is a regular expression."""
    pattern = rf"^\s*+(?:{name})\s*+=.*{re.escape(value)}"
    return [Setting(file, number) for file in files for number in file.matching(pattern)]


def setting(files: Sequence[Text], name: str, value: str = "") -> Setting | None:
    """The last of them, which is the one in force."""
    return next(reversed(settings(files, name, value)), None)


def value_of(files: Sequence[Text], name: str) -> str:
    found = setting(files, name)
    return found.value if found else ""


def sources_of(unit: Unit) -> Reading[list[Text]]:
    """Its unit files, its scripts, and the settings that these name."""
    files = yield from files_of(unit)
    words = " ".join(unit.command_lines)
    relative = [f"{unit.folder}/{word}" for word in words.split() if re.fullmatch(r"\w[\w-]*\.\w+", word)]
    named = [path for path in (*paths_in(words), *relative) if not path.endswith(".log")]
    scripts = yield from readable(path for path in named if not SYSTEM_PROGRAM.match(path))
    mentioned = [path for file in (*files, *scripts) for path in paths_in(file.content) if path not in named]
    settings = yield from readable(path for path in mentioned if _SETTINGS_FILE.fullmatch(path))
    return [*files, *scripts, *settings]


def wording_of(unit: Unit, sources: Sequence[Text]) -> str:
    """Its command lines and its sources, without the lines that are comments."""
    return "\n".join([*unit.command_lines, *(line for file in sources for line in file.lines if line[:1] != "#")])


def ports_of(unit: Unit) -> Reading[set[int]]:
    """Those that it seems set up to listen on, going by its sources and by the folder of its name in /etc."""
    lines = [line for file in (yield from sources_of(unit)) for line in file.lines]
    if is_plain(folder := f"/etc/{unit.stem}") and unit.stem not in ("ssh", "ssl"):  # the gate guards their keys
        search = command("grep", "-RhsIiE", "--exclude-dir=*-available", r"^[^#]*\b(listen|bind|port)", folder)
        lines += (yield from read(search, timeout=10)).lines
    return ports_in([*unit.command_lines, *lines])


def ports_in(lines: Iterable[str]) -> set[int]:
    return {int(port) for line in lines for port in _OWN_PORT.findall(line[:1000].partition("#")[0])}


def readable(paths: Iterable[str]) -> Reading[list[Text]]:
    """Those of the first few that are text and no secret. A long file is read again, whole."""
    wanted = list(dict.fromkeys(path for path in paths if is_plain(path) and not is_secret(path)))[:_MOST_FOLLOWED]
    # grep -I leaves out binaries, and -D skip the pipes and sockets that would block.
    outputs = yield from read_all(*(command("grep", "-I", "-D", "skip", "-m", _LONG, "", path) for path in wanted))
    files = []
    for path, output in zip(wanted, outputs, strict=True):
        if output.ok:
            files.append(Text(path, output) if len(output.lines) < _LONG else (yield from text_of(path)))
    return files
