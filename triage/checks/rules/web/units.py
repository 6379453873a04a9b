"""Which units are meant to serve the upstreams at which nothing listens."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from triage.checks.engine import Reading, command, read_all, together, unless_incomplete
from triage.checks.facts.nginx_sites import Upstream
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import sources_of
from triage.checks.facts.units import Unit, show
from triage.checks.rules.web.server import Server, grouped
from triage.core.models import Evidence

_LOCAL = "/etc/systemd/system", "/run/systemd/transient", "/usr/local/lib/systemd/system"
_UNIT_NAME = re.compile(r"(?<![^\s/])\w[\w.-]*\.(?:service|socket)(?!\S)")
_COMMON_WORDS = re.compile(r"conf|default|nginx|www|com|org|net|example|service|sock(?:et)?|local(?:host)?|test|run")
_NOT_ITS_OWN_ADDRESS = re.compile(r"\s*+#|(?:Description|(?:Limit|Timeout|Memory|Tasks|Restart)\w*+)=|.*https?://")
_MOST_SEARCHED = 100  # local units whose scripts and settings are searched, with no hint that they matter
_WORDS_AT_ONCE = 50


@dataclass(frozen=True)
class Owner:
    unit: Unit
    proof: tuple[Evidence, ...]


@dataclass(frozen=True)
class Units:
    """Each is by the place of an upstream."""

    owners: Mapping[str, list[Owner]]  # their files name the address
    namesakes: Mapping[str, list[Unit]]  # they are idle, and only their name suggests it
    words: Mapping[str, set[str]]  # what its site alone is called, which its backend often is too
    none_is_idle: bool  # all were looked at, and every local service runs


def words_in(text: str) -> set[str]:
    return {word for word in re.findall(r"[a-z]{3,}", text.lower()) if not _COMMON_WORDS.fullmatch(word)}


def units_for(server: Server, upstreams: Sequence[Upstream]) -> Reading[Units]:
    users = Counter(word for first, *_ in server.uses.values() for word in _words_of(first))
    words = {use.place: {word for word in _words_of(use) if users[word] <= 1} for use in upstreams}
    names, are_all = yield from _candidates(server, upstreams, sorted(set().union(*words.values())))
    units = [unit for unit in (yield from show(*names)) if not unit.is_job]
    sources = yield from together(unless_incomplete(sources_of(unit)) for unit in units)
    mentions: dict[str, dict[str, Owner]] = {}
    for unit, files in zip(units, sources, strict=True):
        for address, proof in _addresses_in(files or []):
            mentions.setdefault(address, {}).setdefault(unit.name, Owner(unit, proof))
    idle = [unit for unit in units if unit["ActiveState"] != "active" and not unit["TriggeredBy"]]
    by_word = grouped((unit for unit in idle if unit.is_local), lambda unit: words_in(unit.name))
    pools = [unit for unit in units if unit.stem.endswith("fpm")]
    owners, namesakes = {}, {}
    for upstream in upstreams:
        named = mentions.get(_needle(upstream), {}) | mentions.get(upstream.place.removeprefix("/var"), {})
        owners[upstream.place] = list(named.values())
        alike = {unit.name: unit for word in sorted(words[upstream.place]) for unit in by_word.get(word, [])}
        namesakes[upstream.place] = _stopped_pools(upstream, pools) or list(alike.values())
    none_is_idle = are_all and None not in sources and not any(unit.is_local for unit in idle)
    return Units(owners, namesakes, words, none_is_idle)


def _words_of(upstream: Upstream) -> set[str]:
    group = upstream.directive.parent.value if upstream.directive.parent else ""
    socket = "" if upstream.port else upstream.host
    return words_in(f"{posixpath.basename(upstream.directive.path)} {upstream.site.name} {group} {socket}")


def _needle(upstream: Upstream) -> str:
    return str(upstream.port or posixpath.basename(upstream.host))


def _candidates(server: Server, upstreams: Sequence[Upstream], words: list[str]) -> Reading[tuple[list[str], bool]]:
    """The names of the units to look at, and whether every local one is among them."""
    needles = list(dict.fromkeys(map(_needle, upstreams)))
    patterns = [*(f"{word}*.service" for word in words), "php*fpm.service"]
    listing, *hints = yield from read_all(
        command("find", *_LOCAL, "-maxdepth", 1, "-type", "f"),
        *(command("systemctl", "list-unit-files", "--no-legend", *batch) for batch in _batches(patterns)),
        *_searches(needles, "/usr/lib/systemd/system"),
    )
    local = _UNIT_NAME.findall(listing.stdout)
    if len(local) > _MOST_SEARCHED:
        hints += yield from read_all(*_searches(needles, *_LOCAL))
        reason = f"Of {len(local):,} local units, the scripts and settings of only {_MOST_SEARCHED} were searched."
        server.case.unchecked("which unit serves an upstream", f"{reason} Look for its address in the rest yourself.")
    hinted = [name for hint in hints for name in _UNIT_NAME.findall(hint.stdout)]
    return list(dict.fromkeys([*hinted, *local[:_MOST_SEARCHED]])), len(local) <= _MOST_SEARCHED


def _searches(needles: Sequence[str], *folders: str) -> Iterator[str]:
    files = " ".join(f"{folder}/*.service {folder}/*.socket" for folder in folders)
    for batch in _batches(needles):
        yield f"{command('grep', '-lswF', *(word for needle in batch for word in ('-e', needle)))} {files}"


def _batches(words: Sequence[str]) -> Iterator[Sequence[str]]:
    return (words[start : start + _WORDS_AT_ONCE] for start in range(0, len(words), _WORDS_AT_ONCE))


def _addresses_in(files: Sequence[Text]) -> Iterator[tuple[str, tuple[Evidence, ...]]]:
    """What could be a port or a socket. A socket is known by its name alone only where its folder is not spelt out."""
    for file in files:
        for number, line in enumerate(file.lines, 1):
            if _NOT_ITS_OWN_ADDRESS.match(line):
                continue
            ports = re.findall(r"(?<![\w.])\d{2,5}(?![\w.])", line)
            paths = [word for word in re.findall(r"[\w./@+%${}-]++", line) if re.search(r"\.|/.|sock", word)]
            for word in (*ports, *paths):
                is_spelt_out = word.startswith("/") and not re.search("[%$]", word)
                yield word.removeprefix("/var") if is_spelt_out else posixpath.basename(word), file.quote(number)


def _stopped_pools(upstream: Upstream, pools: Sequence[Unit]) -> list[Unit]:
    """PHP-FPM names its address in a pool's file, to which its unit does not lead."""
    if upstream.passed.name != "fastcgi_pass":
        return []
    meant = [unit for unit in pools if unit.stem in upstream.host or len(pools) == 1]
    return [unit for unit in meant if unit["ActiveState"] != "active"]
