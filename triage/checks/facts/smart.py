"""What a drive says of its health: one set of measures for ATA, SAS and NVMe."""

import re
from dataclasses import dataclass, field

from triage.checks.facts.block_devices import VIRTUAL
from triage.core.regex import Regex
from triage.core.values import value_class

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
_LIFE_LEFT = Regex(
    r"177 Wear_Leveling_Count|233 Media_Wearout|202 Perc\w+_Used"
    r"|(?:169|177|20[129]|23[13]|24[58]) \w*Life\w*_(?:Left|Rem)|(?:169|209|231|248) \w*Remaining_Life"
)
_LIFE_LEFT_IS_RAW = Regex(r"\b(?:SA400|SC311)")  # on some firmware of these models, the normalised value counts up
STATISTICS = {"Percentage Used Endurance Indicator": "endurance", "Number of Reported Uncorrectable Errors": "lost"}
_NO_FIGURE = 255  # of endurance; it also stands for any figure above 254
_NO_COUNT = 10**6  # so many errors would have lowered the normalised value


@value_class
class Attribute:
    name: str  # after its number
    value: int | None  # normalised
    when_failed: str
    raw: str
    vital: bool  # of the type pre-fail
    is_rate: bool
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
    def wear_measure(self) -> str:
        """The Device Statistics page is standard, so it goes before attributes, which each maker defines anew."""
        stated = self.measures.get("endurance")
        if stated is None or (stated == _NO_FIGURE and self["used"] < 99):
            return "used"
        return "used" if self["used_is_sure"] and self["used"] > stated else "endurance"

    @property
    def used(self) -> int:
        """The percentage of its rated writes."""
        return self[self.wear_measure]

    @property
    def answered(self) -> bool:
        """A RAID volume or a USB bridge prints a temperature of 0, and sometimes an OK that means nothing."""
        telling = self.measures.keys() - {"celsius", "trip", "lost"}
        if self.measures.get("celsius") == 0 and telling == {"failed"}:
            return bool(self["failed"])
        return bool(telling)

    def note(self, measure: str, value: int, line: str) -> None:
        if measure not in self.measures or value > self[measure]:
            self.measures[measure], self.lines[measure] = value, line

    def note_statistic(self, description: str, value: int, line: str) -> None:
        """A row of the Device Statistics page, which follows the attributes."""
        if measure := STATISTICS.get(description):
            self.note("reported" if measure == "lost" and self["rate"] else measure, value, line)

    def note_attribute(self, attribute: Attribute) -> bool:
        """Returns whether all was understood."""
        self.note("attributes", 1, attribute.line)
        when, is_heat = attribute.when_failed.lower(), "Temp" in attribute.name
        if when.endswith("now") and is_heat:
            self.note("too_hot", 1, attribute.line)
        elif when.endswith("now"):
            self.note("failing" if attribute.vital else "aged", 1, attribute.line)
        elif when.endswith("past") and attribute.vital and not is_heat:
            self.note("failed_before", 1, attribute.line)
        self._note_wear(attribute)
        is_known = when in ("", "-", "now", "past", "failing_now", "in_the_past")
        return self._note_counter(attribute) and bool(attribute.raw) and is_known

    def _note_wear(self, attribute: Attribute) -> None:
        name, value, line = attribute.name, attribute.value, attribute.line
        if name.startswith("230 Media_Wearout") and re.fullmatch(r"0x[0-9a-f]{12}", attribute.raw):
            self.note("used", int(attribute.raw[2:4], 16), line)  # its normalised value counts either way
        if value is None or not _LIFE_LEFT.match(name):
            return
        raw = int(attribute.raw) if re.fullmatch(r"\d{1,3}", attribute.raw) else None
        if raw is not None and name.startswith("202") and (value + raw) % 256 == 100:
            # Micron's wraps below 0, and is right even on models whose Device Statistics are not.
            self.note("used", raw, line)
            self.note("used_is_sure", 1, line)
        elif raw is not None and _LIFE_LEFT_IS_RAW.search(self.model):
            self.note("used", 100 - max(raw, value), line)
        elif value or "Life" in name:  # otherwise 0 is what a drive that does not count prints
            self.note("used", 100 - value, line)

    def _note_counter(self, attribute: Attribute) -> bool:
        measure = next((measure for pattern, measure in _COUNTERS.items() if re.match(pattern, attribute.name)), "")
        count = re.match(r"(?:0x[0-9a-f]{1,16}|\d{1,20})(?![^ /(])", attribute.raw)
        if not (measure and count):
            return not measure
        packed = int(count[0], 16 if "x" in count[0] else 10)
        # SandForce controllers keep a rate here, as Seagate's do in attribute 1.
        is_untouched = packed >= _NO_COUNT and 100 <= (attribute.value or 0) <= 120
        if (measure == "reported" and attribute.is_rate) or (measure in ("reported", "offline") and is_untouched):
            self.note("rate", 1, attribute.line)
        else:
            self.note(measure, packed & (0xFF if measure == "celsius" else 0xFFFFFFFF), attribute.line)
        return True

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
