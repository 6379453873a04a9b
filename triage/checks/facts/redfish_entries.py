"""What an entry in a BMC's log says, when it was written, and whether it tells of a fault in the hardware."""

import re
from datetime import UTC, datetime

from triage.checks.facts.redfish import Health, Resource

_ID = re.compile(r"(?:[\w-]+\.)+\w+|0x[0-9a-fA-F]+|[0-9a-fA-F]{6,}|[A-Z]{2,}\d{3,}[A-Z]?")
_WORD_IN_ID = re.compile(r"iLO|iDRAC|PCIe|NVMe|[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|\d+")
_ABBREVIATIONS = {
    "drv": "drive",
    "arr": "array",
    "phys": "physical",
    "cntlr": "controller",
    "ctrl": "controller",
    "accel": "accelerator",
    "sec": "security",
    "pwr": "power",
    "temp": "temperature",
    "mem": "memory",
    "nic": "NIC",
    "cpu": "CPU",
}
ENDED = re.compile(r"(?i)\bde-?assert")
_FAULT = r"fail|\bfault|error|\blos[st]\b|degrad|critical|correctable|\b(ierr|caterr)\b|therm(al)? ?trip|overheat"
_TROUBLE = re.compile(
    rf"(?i){_FAULT}|\bnot\b|cannot|unable|unexpected|abort|watchdog|time ?out|therm|temperature|\bnmi\b|\basr\b"
    r"|emergency|panic|crash|\bhalt|\bh[au]ng|corrupt|threshold|exceed|voltage|out of range|offline"
)
_PART = re.compile(
    r"(?i)\b(drive|disk|volume|array|controller|battery|fan|pump|supply|psu|regulator|board|backplane"
    r"|dimm|memory|processor|cpu|gpu|pcie?)s?\d*\b"
)
_BROKEN = re.compile(rf"(?i){_FAULT}|corrupt|offline|unusable")
_OF_ACCESS = re.compile(r"(?i)\b(log ?(in|on|out)|password|authenticat\w+|licen[sc]e|session|security stat(e|us))\b")
_NOT_HARDWARE = re.compile(
    r"(?i)\b((?<!physical )(?<!chassis )security|secure ?boot|certificate|pcr|ntp|firmware (update|upgrade)"
    r"|transfer of image|driver missing|(ilo|idrac|bmc|dedicated) (network|lan) link|processes consuming)\b"
)
_ROUTINE_WORK = re.compile(
    r"(?i)\b(eras(e|ed|ing)|sanitiz\w+|power-(on|off) signal|ac power on|power restored"
    r"|(server|system|host|bmc|ilo|idrac) (was |is )?(reset|restart|reboot)\w*)\b"
    r"|\b(completed?|done|restored|succeeded|successfully|created)\W*$"
)
_CATEGORIES = ("Oem/Hpe/Categories", "Oem/Hp/Categories", "Oem/Dell/Category", "Oem/Dell/DellLCLogEntry/Category")
_OF_ADMINISTRATION = {"Security", "Administration", "Maintenance", "Configuration", "Audit", "Updates", "Work Notes"}
_RESOLVED = ("Resolved", "Oem/Hpe/Repaired", "Oem/Hp/Repaired")
REPEATED = ("Oem/Hpe/Updated", "Oem/Hp/Updated")  # iLO counts a repeat in the first entry
TIMES = (*REPEATED, "EventTimestamp", "Created")


def has_words(record: Resource) -> bool:
    message = record.text("Message")
    return bool(message) and not _ID.fullmatch(message)


def wording(record: Resource) -> str:
    """Its message. Where the BMC gives only an id, the words of that, or else of its sensor."""
    if has_words(record):
        return record.text("Message")
    name = record.text("Message", "MessageId").rpartition(".")[2]
    if re.search(r"[a-z]{3}", name) and not _ID.fullmatch(name):
        words = (word if word[1:] != word[1:].lower() else word.lower() for word in _WORD_IN_ID.findall(name))
        return " ".join(_ABBREVIATIONS.get(word, word) for word in words)
    sensor = ", ".join(filter(None, (record.text("SensorType", "OemSensorType"), record.text("EntryCode"))))
    return sensor or "an entry that only the BMC's own console can explain"


def summary_of(record: Resource) -> str:
    """Its wording, with the arguments that a bare id lacks."""
    arguments = "" if has_words(record) else ", ".join(record.texts("MessageArgs"))[:120]
    return f"{wording(record)} ({arguments})" if arguments else wording(record)


def severity(record: Resource) -> Health:
    """Some BMCs rate no entry, so its words must tell."""
    if record.text("Severity", "MessageSeverity"):
        return max(record.rating("Severity"), record.rating("MessageSeverity"))
    return Health.WARNING if re.search(_FAULT, wording(record), re.IGNORECASE) else Health.UNKNOWN


def is_a_complaint(record: Resource) -> bool:
    return severity(record) >= Health.WARNING and not ENDED.search(f"{record.text('EntryCode')} {wording(record)}")


def is_resolved(record: Resource) -> bool:
    is_marked = any(record.value(name) is True for name in _RESOLVED)
    return is_marked or record.text("Oem/Hpe/Severity", "Oem/Hp/Severity") == "Repaired"


def is_a_notice(record: Resource) -> bool:
    """Whether it tells of security, of administration or of work that went well, however the BMC rates it."""
    said = wording(record)
    if _OF_ACCESS.search(said):
        return True
    if _PART.search(said) and _BROKEN.search(said):  # whatever it is filed under, and whatever led to it
        return False
    tells_of_trouble = _TROUBLE.search(said)
    categories = {category for name in _CATEGORIES for category in record.texts(name)}
    is_hardware = categories & {"Hardware", "Cooling"} or ("Power" in categories and tells_of_trouble)
    if (categories & _OF_ADMINISTRATION and not is_hardware) or _NOT_HARDWARE.search(said):
        return True
    return bool(_ROUTINE_WORK.search(said)) and not tells_of_trouble


def time_of(resource: Resource, names: tuple[str, ...] = TIMES) -> datetime | None:
    """By the first of the properties that holds one."""
    for name in names:
        try:
            when = datetime.fromisoformat(resource.text(name))
        except ValueError:
            continue
        return when if when.tzinfo else when.replace(tzinfo=UTC)
    return None
