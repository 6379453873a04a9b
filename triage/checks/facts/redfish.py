"""A Redfish resource, read tolerantly: a property of the wrong type counts as missing."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from triage.checks.engine import Output
from triage.core.models import Evidence
from triage.core.redaction import MARKER

READINGS = ("ReadingCelsius", "ReadingVolts", "Reading", "ReadingRPM")
_NO_VERDICT = ("", "unknown", "na", "n/a", "none", "info", "informational")  # none is standard, but BMCs write them
# Redaction leaves no JSON where it masks a number, and may take the comma too.
_MASKED_NUMBER = re.compile(rf'^( *"[^"\n]*": )[\w.-]*{re.escape(MARKER)}[^"\n]*(?=\n *(\}})?)', re.MULTILINE)


class Health(IntEnum):
    UNKNOWN = 0
    OK = 1
    WARNING = 2
    CRITICAL = 3
    FATAL = 4  # only a reading that is past its last limit


@dataclass(frozen=True)
class Resource:
    """Or an object inside one. A name such as `Status/Health` leads into an inner object."""

    source: Output
    data: dict[str, Any]
    subject: str  # what a finding's key calls it
    title: str = ""  # in place of a name that tells nothing

    def value(self, name: str) -> Any:
        found: Any = self.data
        for part in name.split("/"):
            found = found.get(part) if isinstance(found, dict) else None
        return found

    def text(self, *names: str) -> str:
        """The first of them that it has."""
        texts = (value.strip()[:300] for value in map(self.value, names) if isinstance(value, str))
        return next(filter(None, texts), "")

    def texts(self, name: str) -> list[str]:
        found = self.value(name)
        return [entry for entry in (found if isinstance(found, list) else [found]) if isinstance(entry, str)]

    def number(self, *names: str) -> float | None:
        numbers = (value for value in map(self.value, names) if type(value) in (int, float) and abs(value) < 1e30)
        return next(numbers, None)

    def rating(self, name: str) -> Health:
        """A word that Redfish does not define is marked as unparsed."""
        word = self.text(name)
        if word.upper() in ("OK", "WARNING", "CRITICAL"):
            return Health[word.upper()]
        if word.lower() not in _NO_VERDICT:
            self.source.mark_unparsed(f"{name} of {self.name} is {word}")
        return Health.UNKNOWN

    def objects(self, name: str) -> list[dict[str, Any]]:
        found = self.value(name)
        return [entry for entry in (found if isinstance(found, list) else [found]) if isinstance(entry, dict)]

    def inside(self, name: str) -> list["Resource"]:
        return by_name(self.subject, (replace(self, data=entry, title="") for entry in self.objects(name)))

    def links(self, name: str) -> list[str]:
        links = (entry.get("@odata.id", entry.get("href")) for entry in self.objects(name))  # iLO 4 writes href
        return [link for link in links if isinstance(link, str)]

    def quote(self, *names: str) -> tuple[Evidence, ...]:
        lines = []
        for name in names:
            if isinstance(value := self.value(name), str | int | float):
                line = f'"{name.rpartition("/")[2]}": {json.dumps(value, ensure_ascii=False)}'
                if MARKER not in line or name == "Message":
                    lines.append(line)
        return self.source.quote(*lines)

    @property
    def path(self) -> str:
        return self.source.command.removeprefix("GET ")

    @property
    def name(self) -> str:
        return self.title or self.text("Name", "FanName", "ProductName", "Id", "MemberId") or self.subject

    @property
    def label(self) -> str:
        """Enough to find the part and to order another."""
        places = ("PhysicalLocation/PartLocation/ServiceLabel", "Location/PartLocation/ServiceLabel", "DeviceLocator")
        slot, serial = self.text(*places), self.text("SerialNumber")
        details = ("" if slot in self.name else slot, self.text("Model", "PartNumber"), serial and f"serial {serial}")
        return f"{self.name} ({', '.join(filter(None, details))})" if any(details) else self.name

    @property
    def present(self) -> bool:
        return self.text("Status/State") != "Absent"

    @property
    def health(self) -> Health:
        return self.rating("Status/Health")

    @property
    def reading(self) -> float | None:
        """A sensor's. Figures that are not given as a number are marked as unparsed."""
        if re.search(r"\d", text := self.text(*READINGS)):
            self.source.mark_unparsed(f'the reading of {self.name} is the text "{text}"')
        return self.number(*READINGS)


def parse_resource(answer: Output) -> Resource | None:
    try:
        data = json.loads(_MASKED_NUMBER.sub(_as_null, answer.seen))
    except (ValueError, RecursionError):
        return None
    if not answer.ok or not answer.is_whole or not isinstance(data, dict) or "error" in data:
        return None
    return Resource(answer, data, subject_of(answer.command))


def by_name(owner: str, resources: Iterable[Resource]) -> list[Resource]:
    """Gives them subjects by their names, which the older and the newer schemas share. Namesakes are numbered."""
    seen: Counter[str] = Counter()
    renamed = []
    for resource in resources:
        name = slug(resource.name)
        seen[name] += 1
        number = f"-{seen[name]}" if seen[name] > 1 else ""
        renamed.append(replace(resource, subject=f"{owner}/{name}{number}"))
    return renamed


def fitted(resources: Iterable[Resource]) -> list[Resource]:
    return [resource for resource in resources if resource.present]


def subject_of(path: str) -> str:
    """/redfish/v1/Systems/1/Storage/RAID/Drives/0 gives 1/RAID/0."""
    path = re.sub(r"/(?=SmartStorage|CompositionService)", "/-/", path)  # these are in no collection
    parts = path.partition("/redfish/v1/")[2].strip("/").split("/")
    return "/".join(map(slug, parts[1::2]))


def slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-")[:80]


def _as_null(found: re.Match[str]) -> str:
    return f"{found[1]}null{'' if found[2] else ','}"
