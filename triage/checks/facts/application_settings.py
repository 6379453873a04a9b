"""The files that tell an application what to connect to. Those that hold secrets are listed, and stay unread."""

import posixpath
import re
from collections.abc import Sequence

from triage.checks.engine import Case, Reading, together, unless_incomplete
from triage.checks.facts.complaints import Application, applications
from triage.checks.facts.endpoints import STORE_PORTS, UNREACHED, Endpoint, endpoint_in_error, kind_in, parse_endpoints
from triage.checks.facts.files import File, stat_files
from triage.checks.facts.paths import is_shared, lineage, paths_in
from triage.checks.facts.service_files import settings_files
from triage.checks.facts.supervisor import Section, section_of
from triage.checks.facts.texts import Text, text_of
from triage.checks.facts.units import show
from triage.core.gate.secret_paths import is_secret
from triage.core.regex import Regex
from triage.core.values import value_class

_BESIDE_THE_CODE = """
    .env config.php wp-config.php settings.php db.php database.php config.inc.php LocalSettings.php configuration.php
    config/config.php config/database.php config/database.yml settings.py config.py local_settings.py gunicorn.conf.py
    config.json config.yml config.yaml config.toml config.ini settings.ini app.ini app.conf application.properties
"""
_SETTINGS_FILE = Regex(r".*\.(?:json|ya?ml|toml|ini|conf|cfg|env|properties)|/etc/default/.*")
_LIBRARY = Regex(r"/usr/(?:local/)?(?:lib|s?bin|share/php)|-packages/|/node_modules/|/vendor/")
_LARGEST = 256 * 1024
_MOST_FOLDERS = 12  # the latest error's come first


@value_class
class Settings:
    files: dict[str, File]
    texts: Sequence[Text]
    environment: Sequence[str]  # the paths of its unit's EnvironmentFile=
    folder: str  # its unit's WorkingDirectory=, or its directory under supervisor
    endpoints: Sequence[Endpoint]
    section: Section | None = None  # under supervisor

    @property
    def unread(self) -> list[str]:
        return [path for path in self.files if is_secret(path)]


def settings_of(application: Application) -> Reading[Settings]:
    service = application.service
    units = yield from show(service.unit)
    environment = [path for unit in units for path in paths_in(unit["EnvironmentFiles"])]
    section = (yield from unless_incomplete(section_of(service.supervised))) if service.supervised else None
    folder = units[0].folder if units else ""
    if section:
        folder = section.settings.get("directory", "").rstrip("/")
    named = [] if application.is_php else (yield from settings_files([service]))[service.name]
    usual = [f"{place}/{name}" for place in _folders(application, folder) for name in _BESIDE_THE_CODE.split()]
    files = yield from stat_files([*named, *usual, *filter(_SETTINGS_FILE.fullmatch, [service.main.script])])
    texts = yield from _texts(files)
    mentioned = (path for text in texts for path in paths_in(text.content) if _SETTINGS_FILE.fullmatch(path))
    further = yield from stat_files(path for path in mentioned if path not in files)
    texts += yield from _texts(further)
    endpoints = [endpoint for text in texts for endpoint in parse_endpoints(text)]
    return Settings(files | further, texts, environment, folder, endpoints, section)


def ports_not_reached(case: Case) -> Reading[set[int]]:
    """Those that the applications' recent errors name, or else imply."""
    ports: set[int] = set()
    for application in (yield from applications(case)):
        for words in {complaint.words for complaint in application.saying(UNREACHED)}:
            named = endpoint_in_error(words)
            ports.add((named.port if named else 0) or STORE_PORTS.get(kind_in(words), 0))
    return ports


def _folders(application: Application, own: str) -> list[str]:
    traces = dict.fromkeys(complaint.whole for complaint in reversed(application.complaints))
    code = (path for trace in traces for path in paths_in(trace) if re.search(r"\.(?:php|py|js|rb)$", path))
    scripts = [path for path in (application.service.main.script, *code) if not _LIBRARY.search(path)]
    above = [folder for path in scripts for folder in reversed(lineage(posixpath.dirname(path)))]
    in_etc = "" if application.is_php else f"/etc/{application.service.name.removesuffix('.service')}"
    folders = (folder for folder in (own, in_etc, *above) if folder and not is_shared(folder))
    return list(dict.fromkeys(folders))[:_MOST_FOLDERS]


def _texts(files: dict[str, File]) -> Reading[list[Text]]:
    small = (path for path, file in files.items() if file.is_regular and file.size <= _LARGEST)
    texts = yield from together(text_of(path) for path in small if not is_secret(path))
    for text in texts:
        if text.output.denied:
            text.output.mark_unanswered()
    return [text for text in texts if text.output.ok]
