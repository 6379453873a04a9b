"""Where a packaged server keeps its settings, its log and its data. A unit that failed has no process to ask."""

import posixpath
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from triage.checks.engine import Reading, command, read_batched, together
from triage.checks.facts.files import listing_of
from triage.checks.facts.paths import is_plain
from triage.checks.facts.processes import processes
from triage.checks.facts.texts import Place, text_of
from triage.checks.facts.units import Unit
from triage.core.gate.secret_paths import is_secret
from triage.core.regex import Regex
from triage.core.values import value_class

_SETTING = Regex(r"\s*+(?P<option>[\w.\[\]-]++)\s*+[=:]?\s*+(?P<value>\"[^\"]*+\"|'[^']*+'|[^#]*+)")


@value_class
class Server:
    """An entry of servers.toml. One that is `like` another takes from it what it does not give itself.

    In a command or a path, braces hold a named group of `units`, or `config`.
    """

    name: str
    units: str  # a regular expression for their names, without `.service`
    test: str = ""  # its own test of its configuration, if it has one that changes nothing
    config: str = ""  # its usual main file
    config_option: str = ""  # a regular expression for what comes before another one on its command line
    files: str = ""  # globs for the files that it loads besides, in its order
    logs: str = ""  # globs
    log_option: str = ""
    data: str = ""  # its usual folder
    data_option: str = ""
    user: str = ""  # to which it drops by itself before it opens its files
    comment: str = "#"  # empty where a line does not stand alone, so that none may be commented out
    size: str = ""  # how it writes one, from `number`, `unit` and `bytes`
    options: str = ""  # common ones, where its own file does not list them
    starts_anyway: bool = False  # it skips the lines that it rejects
    # Regular expressions in multi-line mode. The first two recognise its test in a paste.
    rejects: str = ""
    accepts: str = ""
    complaints: Sequence[str] = ()  # their named groups are fields of `Complaint`


@value_class
class Installation:
    server: Server
    unit: str
    words: Mapping[str, str]
    configs: Sequence[str] = ()  # those on its command line

    @property
    def name(self) -> str:
        return self.server.name

    @property
    def config(self) -> str:
        return self.configs[0] if self.configs else self.paths(self.server.config)

    @property
    def test(self) -> str:
        """Empty if there is none for the file that it really uses."""
        template = self.server.test
        if "{config}" in template:
            configs = " -f ".join(map(command, self.configs or [self.config]))
            return template.format(config=configs, **self.words)
        return "" if self.config != self.paths(self.server.config) else template.format_map(self.words)

    @property
    def files(self) -> str:
        """As words for the shell, in the order in which it loads them."""
        usual = self.paths(self.server.files).split()
        return " ".join(dict.fromkeys([*([command(self.config)] if self.config else []), *usual]))

    def paths(self, template: str) -> str:
        return " ".join(map(posixpath.normpath, template.format_map(self.words).split()))


@cache
def servers() -> tuple[Server, ...]:
    entries = tomllib.loads(Path(__file__).with_name("servers.toml").read_text(encoding="utf-8-sig"))["server"]
    named = {entry["name"]: entry for entry in entries if "name" in entry}
    return tuple(Server(**(named.get(entry.pop("like", ""), {}) | entry)) for entry in entries)


def server_named(name: str) -> Server:
    return next(server for server in servers() if server.name == name)


def installation(unit_name: str, command_line: str = "") -> Installation | None:
    for server in servers():
        if named := re.fullmatch(rf"(?:{server.units})\.service", unit_name):
            option = server.config_option
            given = re.findall(rf"{option}(/[\w./@-]++)", command_line) if option else []
            configs = [path for path in dict.fromkeys(given) if is_plain(path)]
            return Installation(server, unit_name, named.groupdict(""), configs)
    return None


def installation_of(unit: Unit) -> Installation | None:
    return installation(unit.name, " ".join(unit.command_lines[-1:]))


def running_installations() -> Reading[list[Installation]]:
    """Each as the oldest process of its unit was started."""
    youngest_first = sorted((yield from processes()).seen.values(), key=lambda process: (process.age, -process.pid))
    commands = {process.unit: process.command for process in youngest_first if process.unit.endswith(".service")}
    return [found for unit in sorted(commands) if (found := installation(unit, commands[unit]))]


def option_in(line: str) -> str:
    found = _SETTING.match(line)
    return found["option"] if found else ""


def value_in(line: str) -> str:
    """Without its quotes, and without a comment."""
    found = _SETTING.match(line)
    return found["value"].strip().strip("\"'") if found else ""


def lines_with(installed: Installation, text: str) -> Reading[list[Place]]:
    """The lines of its files that hold this text, in any letter case. Comments are left out."""
    return _lines(installed, command("-F", "-e", text), re.escape(text))


def lines_setting(installed: Installation, option: str) -> Reading[list[Place]]:
    """The last is in force. Servers differ on whether a dash may stand for an underscore."""
    spelling = "[-_]?".join(re.findall(r"[A-Za-z0-9.]+", option)).replace(".", "[.]")
    return _lines(installed, command("-E", "-e", spelling), rf"^\s*+{spelling}(?![\w.-])")


def path_set_by(installed: Installation, option: str) -> Reading[str]:
    places = (yield from lines_setting(installed, option)) if option else []
    path = value_in(places[-1].line).rstrip("/") if places else ""
    return path if is_plain(path) else ""


def data_folder(installed: Installation) -> Reading[str]:
    return (yield from path_set_by(installed, installed.server.data_option)) or installed.paths(installed.server.data)


def _lines(installed: Installation, search: str, pattern: str) -> Reading[list[Place]]:
    if not installed.files:
        return []
    loaded = (yield from listing_of(installed.files)).whole
    readable = [path for path, file in loaded.items() if file.is_regular and is_plain(path) and not is_secret(path)]
    outputs = yield from read_batched(f"grep -lsi {search}", readable)
    files = yield from together(text_of(path) for output in outputs for path in output.lines)
    live = rf"(?i)^(?!\s*+[#;]).*?{pattern}"
    return [Place(file, number) for file in files for number in file.matching(live)]
