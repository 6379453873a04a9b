"""What a drive says of its health: one set of measures for ATA, SAS and NVMe."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from triage.checks.facts.block_devices import VIRTUAL

# By smartctl's and nvme-cli's labels and keys, in lower case and with spaces.
LABELS = {
    "critical warning": "warning",
    "temperature": "celsius",
    "current drive temperature": "celsius",
    "current temperature": "celsius",
    "drive trip temperature": "trip",
    "warning comp. temp. threshold": "trip",
    "available spare": "spare",
    "avail spare": "spare",
    "available spare threshold": "spare_needed",
    "spare thresh": "spare_needed",
    "percentage used": "used",
    "percent used": "used",
    "percentage used endurance indicator": "used",
    "scsi percentage used endurance indicator": "used",
    "media and data integrity errors": "media_errors",
    "media errors": "media_errors",
    "elements in grown defect list": "reallocated",
    "scsi grown defect list": "reallocated",
}
# An attribute's number alone means little: some SSDs count gigabytes read in 198.
_COUNTERS = {
    "5 .*(?:Realloc|Retired)": "reallocated",
    "187 .*Uncorr": "reported",
    "197 .*Pending_Sect": "pending",
    "198 .*Uncorr": "offline",
    "199 .*CRC": "crc",
    "19[04] .*Temp": "celsius",
}
_LIFE_LEFT = re.compile(
    "169 Remaining_Lifetime|177 Wear_Leveling_Count|202 Percent_Lifetime_Remain|231 SSD_Life_Left|233 Media_Wearout"
)
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\d{1,3}(?:[,.' \u202f]\d{3})+(?!\d)|\d+")
TEST_FAILED = re.compile(r"(?i)failure|failed (?:in )?segment|segment failed|fatal|handling damage")


@dataclass(frozen=True)
class Attribute:
    name: str  # after its number, as in `5 Reallocated_Sector_Ct`
    value: str
    vital: bool  # of the type pre-fail
    when_failed: str
    raw: str
    line: str


@dataclass(frozen=True)
class SelfTest:
    result: str  # after the kind of test
    line: str


@dataclass
class Health:
    device: str = ""
    model: str = ""
    serial: str = ""
    measures: dict[str, int] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)  # the one that gave each measure

    def __getitem__(self, measure: str) -> int:
        return self.measures.get(measure, 0)

    @property
    def virtual(self) -> bool:
        return VIRTUAL.search(f"{self.model} /dev/{self.device}") is not None

    @property
    def is_nvme(self) -> bool:
        return "warning" in self.measures

    @property
    def celsius(self) -> int:
        """0 if it is not known."""
        reading = self["celsius"]
        if self.is_nvme and reading > 200:  # nvme-cli gives kelvins
            reading -= 273
        return reading if reading < 130 else 0  # beyond that, the sensor is not wired

    @property
    def answered(self) -> bool:
        """A RAID volume or a USB bridge prints a temperature of 0, and sometimes an OK that means nothing."""
        telling = self.measures.keys() - {"celsius", "trip"}
        if self.measures.get("celsius") == 0 and telling == {"failed"}:
            return bool(self["failed"])
        return bool(telling)

    def note(self, measure: str, value: int, line: str) -> None:
        if measure not in self.measures or value > self[measure]:
            self.measures[measure], self.lines[measure] = value, line

    def note_attribute(self, row: Attribute) -> bool:
        """Returns whether all of it was understood."""
        self.note("attributes", 1, row.line)
        when, is_heat = row.when_failed.lower(), "Temp" in row.name
        if when.endswith("now") and is_heat:
            self.note("too_hot", 1, row.line)
        elif when.endswith("now"):
            self.note("failing" if row.vital else "aged", 1, row.line)
        elif when.endswith("past") and row.vital and not is_heat:
            self.note("failed_before", 1, row.line)
        # Unless the name speaks of life, 0 is what a drive that does not count prints.
        if _LIFE_LEFT.match(row.name) and row.value.isdecimal() and (int(row.value) or "Life" in row.name):
            self.note("used", 100 - int(row.value), row.line)
        measure = next((measure for name, measure in _COUNTERS.items() if re.match(name, row.name)), "")
        count = re.match(r"(?:(0x[0-9a-f]{1,16})|(\d{1,20}))(?![^ /(])", row.raw)
        if measure and count:
            packed = int(count[1], 16) if count[1] else int(count[2])
            self.note(measure, packed & (0xFF if measure == "celsius" else 0xFFFFFFFF), row.line)
        has_figure = bool(count) if measure else bool(row.raw)
        return has_figure and when in ("", "-", "now", "past", "failing_now", "in_the_past")

    def note_self_tests(self, newest_first: Iterable[SelfTest]) -> None:
        """Only a full pass clears an older failure."""
        for test in newest_first:
            if TEST_FAILED.search(test.result):
                self.note("self_test", 1, test.line)
                return
            if "Completed" in test.result:
                self.note("tested", 1, test.line)
                if re.search("Extended|long", test.result):
                    return


def number_in(text: str) -> int | None:
    """From `0x04`, `1,204` or `38 Celsius`."""
    if not (found := _NUMBER.match(text[:40])):
        return None
    return int(found[0], 16) if "x" in found[0] else int(re.sub(r"\D", "", found[0]))
