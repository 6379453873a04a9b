"""What a drive says of its health: one set of measures for ATA, SAS and NVMe."""

import re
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

    def note_attribute(self, name: str, value: str, when_failed: str, raw: str, vital: bool, line: str) -> bool:
        """`name` begins with its number, and `vital` is the type pre-fail. Returns whether all was understood."""
        self.note("attributes", 1, line)
        when, is_heat = when_failed.lower(), "Temp" in name
        if when.endswith("now") and is_heat:
            self.note("too_hot", 1, line)
        elif when.endswith("now"):
            self.note("failing" if vital else "aged", 1, line)
        elif when.endswith("past") and vital and not is_heat:
            self.note("failed_before", 1, line)
        # Unless the name speaks of life, 0 is what a drive that does not count prints.
        if _LIFE_LEFT.match(name) and value.isdecimal() and (int(value) or "Life" in name):
            self.note("used", 100 - int(value), line)
        if measure := next((measure for pattern, measure in _COUNTERS.items() if re.match(pattern, name)), ""):
            if not (count := re.match(r"(?:0x[0-9a-f]{1,16}|\d{1,20})(?![^ /(])", raw)):
                return False
            packed = int(count[0], 16 if "x" in count[0] else 10)
            self.note(measure, packed & (0xFF if measure == "celsius" else 0xFFFFFFFF), line)
        return bool(raw) and when in ("", "-", "now", "past", "failing_now", "in_the_past")

    def note_self_test(self, kind_and_result: str, line: str) -> bool:
        """The newest comes first, and only a full pass clears an older failure. Returns whether it was understood."""
        if re.search("(?i)fail|fatal|handling damage", kind_and_result):
            if not self["full_pass"]:
                self.note("self_test", 1, line)
        elif "Completed" in kind_and_result:
            self.note("full_pass", bool(re.search("Extended|long", kind_and_result)), line)
        else:
            return bool(re.search("Abort|Interrupted|in progress", kind_and_result))
        return True
