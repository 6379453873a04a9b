"""Which units are meant to serve the upstreams at which nothing listens."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Case, Reading, command, read_all, together, unless_incomplete
from triage.checks.facts.sites import Upstream
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import sources_of
from triage.checks.facts.units import Unit, show
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_LOCAL = "/etc/systemd/system", "/run/systemd/transient", "/usr/local/lib/systemd/system"
_UNIT_NAME = Regex(r"(?<![^\s/])\w[\w.-]*\.(?:service|socket)(?!\S)")
_NOT_ITS_OWN_ADDRESS = Regex(r"\s*+#|(?:Description|(?:Limit|Timeout|Memory|Tasks|Restart)\w*+)=|.*https?://")
_MOST_SEARCHED = 100  # local units whose scripts and settings are searched, with no hint that they matter
_ADDRESSES_AT_ONCE = 50


@value_class
class Owner:
    """A unit whose files name the address."""

    unit: Unit
    proof: tuple[Evidence, ...] = ()


@value_class
class Units:
    owners: dict[str, list[Owner]]  # by the place of an upstream
    idle: list[Unit]  # the local services that do not run
    are_all: bool  # every local unit was searched


def units_for(case: Case, upstreams: Sequence[Upstream]) -> Reading[Units]:
    """Looks at the local units, and at those of packages that name one of the addresses."""
    addresses = list(dict.fromkeys(map(_short_address, upstreams)))
    listing, *hints = yield from read_all(
        command("find", *_LOCAL, "-maxdepth", 1, "-type", "f"),
        command("systemctl", "list-unit-files", "--no-legend", "php*fpm.service"),
        *_greps(addresses, "/usr/lib/systemd/system"),
    )
    local = _UNIT_NAME.findall(listing.stdout)
    if len(local) > _MOST_SEARCHED:
        hints += yield from read_all(*_greps(addresses, *_LOCAL))
        reason = f"Of {len(local):,} local units, the scripts and settings of only {_MOST_SEARCHED} were searched."
        case.unchecked("which unit serves an upstream", f"{reason} Look for its address in the rest yourself.")
    hinted = [name for hint in hints for name in _UNIT_NAME.findall(hint.stdout)]
    units = [unit for unit in (yield from show(*dict.fromkeys([*hinted, *local[:_MOST_SEARCHED]]))) if not unit.is_job]
    sources = yield from together(unless_incomplete(sources_of(unit)) for unit in units)
    mentions: dict[str, dict[str, Owner]] = {}
    for unit, files in zip(units, sources, strict=True):
        for address, proof in _addresses_in(files or []):
            mentions.setdefault(address, {}).setdefault(unit.name, Owner(unit, proof))
    pools = [unit for unit in units if unit.stem.endswith("fpm")]
    owners = {}
    for upstream in upstreams:
        named = mentions.get(_short_address(upstream), {}) | mentions.get(upstream.place.removeprefix("/var"), {})
        owners[upstream.place] = list(named.values()) or _stopped_pools(upstream, pools)
    idle = [unit for unit in units if unit.is_local and unit["ActiveState"] != "active" and not unit["TriggeredBy"]]
    return Units(owners, idle, len(local) <= _MOST_SEARCHED and None not in sources)


def _short_address(upstream: Upstream) -> str:
    return str(upstream.port or posixpath.basename(upstream.host))


def _greps(addresses: Sequence[str], *folders: str) -> Iterator[str]:
    files = " ".join(f"{folder}/*.service {folder}/*.socket" for folder in folders)
    for start in range(0, len(addresses), _ADDRESSES_AT_ONCE):
        patterns = " ".join(command("-e", address) for address in addresses[start : start + _ADDRESSES_AT_ONCE])
        yield f"grep -lswF {patterns} {files}"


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


def _stopped_pools(upstream: Upstream, pools: Sequence[Unit]) -> list[Owner]:
    """PHP-FPM names its address in a pool's file, to which its unit does not lead."""
    is_php = upstream.protocol == "fastcgi" and ("php" in upstream.host or upstream.port == 9000)
    meant = [unit for unit in pools if unit.stem in upstream.host or (is_php and len(pools) == 1)]
    return [Owner(unit) for unit in meant if unit["ActiveState"] != "active"]
