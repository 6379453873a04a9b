"""What each drive says of its own health. A drive gets one finding, under its gravest rule."""

import re
from collections.abc import Iterator
from itertools import pairwise

from triage.checks.base import Case, Check, Format, is_denied, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware.layout import Drive, Layout, drive_of, read_layout
from triage.checks.hardware.rule import COPY_OFF, NO_REPAIR, Rule, drive_keys
from triage.checks.hardware.smart_data import LABELLED_ROW, Health, parse_health
from triage.checks.reading import Reading, read, read_all, together
from triage.core.events import Read
from triage.core.models import Finding, Impact, Level
from triage.core.text import plural

FAILED = Rule(
    "disk.failed",
    Impact.DATA_AT_RISK,
    "Drive {} is failing",
    "It may stop at any moment, and no software can repair it.",
    COPY_OFF,
    "A long self-test, badblocks, fsck, a format or a firmware update before the data is copied.",
)
UNCORRECTABLE = Rule(
    "disk.uncorrectable",
    Impact.DATA_AT_RISK,
    "Drive {} has data that it cannot read back",
    "The medium is damaged, whatever the overall verdict says.",
    COPY_OFF,
    NO_REPAIR,
)
PENDING = Rule(
    "disk.pending_sectors",
    Impact.FAILURE_IMMINENT,
    "Drive {} has pending sectors that it could not read",
    "Such drives often fail within months, even while the overall verdict is PASSED.",
    COPY_OFF,
    NO_REPAIR,
)
PAST_ERRORS = Rule(
    "disk.past_errors",
    Impact.FAILURE_IMMINENT,
    "Drive {} has had errors that it could not correct",
    "The counters carry no date, but such drives fail far more often than others.",
    "Copy the data off or confirm the backup, then replace the drive.",
    NO_REPAIR,
)
REALLOCATED = Rule(
    "disk.reallocated",
    Impact.DEGRADED,
    "Drive {} has replaced bad sectors with spares",
    "A small, steady count is harmless; a large or rising one foretells failure.",
    "Confirm the backup. Replace the drive if the count is in the dozens, or rises.",
    "Silencing smartd, or formatting the drive to clear the count.",
)
WORN = Rule(
    "disk.worn",
    Impact.DEGRADED,
    "Drive {} is wearing out",
    "This is wear rather than damage, but the maker no longer vouches for a drive past its rating.",
    "Confirm the backup and plan a swap.",
    "Ignoring the warning: a real failure would then look no different.",
)
HOT = Rule(
    "disk.hot",
    Impact.DEGRADED,
    "Drive {} is too hot",
    "Heat slows a drive and shortens its life.",
    "Restore the airflow: check the fans, filters, blanking plates and the room.",
    "Raising the temperature limit.",
)
CABLE = Rule(
    "disk.cable",
    Impact.DEGRADED,
    "The link to drive {} has corrupted transfers",
    "That points at the cable or backplane, not the drive. The count never resets, so only a rise matters.",
    "Note the count; if it rises, reseat or swap the cable.",
    "Replacing the drive and keeping the cable.",
)

_MANY_ERRORS = 50
_STRAY_CRC_ERRORS = 9  # a hot-plug or a power cut leaves a few
_WORN_PERCENT = 90
_NVME_HEAT, _NVME_RELIABILITY = 0x02, 0x04
_NVME_FAULTS = {
    0x01: "its spare blocks are nearly gone",
    _NVME_RELIABILITY: "its reliability is degraded",
    0x08: "it has made itself read-only",
    0x10: "its power-loss protection has failed",
    0x20: "its persistent memory is unreliable",
}
_COUNTED = {
    "pending": "pending sector",
    "offline": "offline uncorrectable sector",
    "reported": "reported uncorrectable error",
    "uncorrected": "uncorrected error",
    "media_errors": "media error",
}
Trouble = tuple[Rule, Impact, str, tuple[str, ...]]  # with a sentence, and the facts that prove it


def _failure(it: Health) -> Iterator[Trouble]:
    intact = not it["media_errors"] and it["spare"] > it["spare_needed"]
    only_wear = _NVME_RELIABILITY if it["used"] >= 100 and intact else 0
    if faults := [words for bit, words in _NVME_FAULTS.items() if it["warning"] & bit & ~only_wear]:
        yield FAILED, FAILED.impact, f"It warns that {' and '.join(faults)}.", ("failed", "warning", "spare")
    elif it["spare"] < it["spare_needed"] and "spare" in it.facts:
        yield FAILED, FAILED.impact, f"Only {it['spare']}% of its spare blocks are left.", ("spare", "spare_needed")
    elif it["failing"] or (it["failed"] and not it["warning"]):
        proof = tuple(name for name in ("failed", "failing") if it[name])
        yield FAILED, FAILED.impact, "Its own SMART assessment predicts failure.", proof


def _damage(it: Health) -> Iterator[Trouble]:
    counted = tuple(name for name in _COUNTED if it[name])
    words = f"It counts {', '.join(plural(it[name], _COUNTED[name]) for name in counted)}." if counted else ""
    if it["self_test"]:
        words = f"{words} A self-test failed.".strip()
    # Many drives count the same sectors as pending and as offline uncorrectable, so that pair proves no more than one.
    reads_failed = it["pending"] and (it["reported"] or it["logged"])
    if (
        it["uncorrected"]
        or it["self_test"]
        or reads_failed
        or any(it[name] >= _MANY_ERRORS for name in counted if name != "pending")
    ):
        yield UNCORRECTABLE, UNCORRECTABLE.impact, words, (*counted, "self_test", "logged")
    elif counted:
        rule = PENDING if it["pending"] else PAST_ERRORS
        yield rule, rule.impact, words, counted
    elif it["logged"] and "pending" not in it.facts:  # only the error log was printed
        yield PAST_ERRORS, PAST_ERRORS.impact, "Its error log holds a read that failed.", ("logged",)


def _ageing(it: Health, limits: Thresholds) -> Iterator[Trouble]:
    def urgent_if(condition: object) -> Impact:
        return Impact.FAILURE_IMMINENT if condition else Impact.DEGRADED

    if count := it["reallocated"]:
        impact = urgent_if(count >= limits.reallocated_sectors_urgent)
        yield REALLOCATED, impact, f"It has reallocated {plural(count, 'sector')}.", ("reallocated",)
    if it["used"] >= _WORN_PERCENT:
        yield WORN, urgent_if(it["used"] >= 100), f"{it['used']}% of its rated writes are used.", ("used", "warning")
    if it["aged"] or it["failed_before"]:
        words = f"An attribute {'is' if it['aged'] else 'has been'} past the maker's threshold."
        yield WORN, urgent_if(it["aged"]), words, ("aged", "failed_before")
    warm = limits.drive_hot_celsius + (10 if "warning" in it.facts else 0)  # NVMe drives are built to run hotter
    celsius = it["celsius"] if it["celsius"] < 130 else 0  # beyond that, the sensor is not wired
    over_limit = it["warning"] & _NVME_HEAT or 0 < it["trip"] <= celsius
    if over_limit or it["too_hot"] or celsius > warm:
        words = f"It is at {celsius} C." if celsius else "It reports a temperature beyond its limit."
        yield HOT, urgent_if(over_limit or celsius >= warm + 10), words, ("celsius", "too_hot", "trip", "warning")
    if it["crc"] > _STRAY_CRC_ERRORS:
        yield CABLE, CABLE.impact, f"Its link has had {plural(it['crc'], 'CRC error')}.", ("crc",)


def _judged(out: Read, health: Health, name: str, limits: Thresholds, layout: Layout) -> list[Finding]:
    troubles = sorted((*_failure(health), *_damage(health), *_ageing(health, limits)), key=lambda it: -it[1].level.rank)
    if not troubles:
        return []
    rule, impact, _, _ = troubles[0]
    lines = [health.facts[fact].line for *_, proof in troubles for fact in proof if fact in health.facts]
    failing = impact.level is not Level.ROUTINE and rule not in (WORN, HOT)
    mounts = layout.endangered_by(name) if failing else []
    sentences = [words for _, _, words, _ in troubles] + ([f"It holds {', '.join(mounts[:8])}."] if mounts else [])
    finding = rule.finding(
        name,
        quote(out, *lines),
        " ".join(sentences),
        culprit=layout.label(name, health.model, health.serial),
        impact=impact,
        caused_by=drive_keys([name], before=rule.name),
        endangers=mounts,
    )
    return [finding]


def _answered(health: Health) -> bool:
    """A RAID volume or a USB bridge prints a temperature of 0, and sometimes an OK that means nothing."""
    if "celsius" in health.facts and not health["celsius"] and health.facts.keys() <= {"celsius", "trip", "failed"}:
        return bool(health["failed"])
    return bool(health.facts.keys() - {"celsius", "trip"})


def _judge_paste(out: Read, limits: Thresholds) -> list[Finding] | None:
    findings: list[Finding] = []
    named = re.search(r"/dev/(?:[\w-]+/)*([\w.:-]+)", out.command)
    # A loop over drives prints a banner for each, and smartd a line for each.
    heads = rf"(?m)^ *+smartctl \d\.\d|^.{{0,80}}\bDevice: /dev/|{LABELLED_ROW}"
    starts = [it.start() for it in re.finditer(heads, out.stdout)][1:]
    understood = True
    for number, (start, end) in enumerate(pairwise([0, *starts, None]), 1):
        health = parse_health(out.stdout[start:end])
        device = drive_of(named[1] if named and not starts else health.device) or health.serial
        findings += _judged(out, health, device or f"#{number}", limits, Layout())
        if health.cut_short or not _answered(health):
            understood &= (health.virtual or bool(re.match("x?vd", device))) and not is_denied(out)
    return findings if findings or understood else None


def _examine_drive(case: Case, layout: Layout, name: str, drive: Drive) -> Reading[bool]:
    """Returns whether the drive is a RAID card's volume, with the real drives behind it."""
    out = yield from read(f"smartctl -a /dev/{drive.device}")
    if is_missing(out) and name.startswith("nvme"):
        other = yield from read(f"nvme smart-log /dev/{drive.device}")
        out = out if is_missing(other) else other
    health = parse_health(out.stdout)
    if health.virtual:
        case.not_applicable(f"SMART on {name}", "it is a virtual disk")
    elif _answered(health):
        case.report(*_judged(out, health, name, case.thresholds, layout))
    elif "megaraid_sas" in layout.marks and not (is_missing(out) or is_denied(out)):
        return True
    elif out.stdout and not is_denied(out) and not out.timed_out:
        reason = (
            f"{layout.label(name)} gave no SMART data. Behind a RAID card or USB bridge, smartctl needs its -d option."
        )
        case.unchecked(f"SMART on {name}", reason, emergency=True)
    else:
        case.unchecked(f"SMART on {name}", out, emergency=True, package="smartmontools")
    return False


def _examine_behind_card(case: Case) -> Reading[None]:
    scan = yield from read("smartctl --scan")
    members = re.findall(r"(?m)^(/dev/bus/\d+) -d ((?:sat\+)?megaraid,\d+)", scan.stdout)
    if not members:
        case.unchecked("SMART behind the RAID card", "`smartctl --scan` lists none of its drives.", emergency=True)
    outs = yield from read_all(*(f"smartctl -a -d {kind} {bus}" for bus, kind in members))
    for (bus, kind), out in zip(members, outs, strict=True):
        name = f"{bus.removeprefix('/dev/')}/{kind.removeprefix('sat+')}"
        if _answered(health := parse_health(out.stdout)):
            case.report(*_judged(out, health, name, case.thresholds, Layout()))
        else:
            case.unchecked(f"SMART on {name}", out, emergency=True)


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    real = {name: it for name, it in layout.drives.items() if not it.virtual and not name.startswith("mmc")}
    if layout.in_container:
        case.not_applicable("SMART", "this is a container; its drives belong to the host")
    elif layout.unlisted:
        case.unchecked("SMART", layout.unlisted, emergency=True, package="util-linux")
    elif not real:
        case.not_applicable("SMART", "the disks are virtual, remote or memory cards")
    elif any((yield from together(_examine_drive(case, layout, name, drive) for name, drive in real.items()))):
        yield from _examine_behind_card(case)


CHECK = Check("drive health", _examine, r"disk|drive|ssd|nvme|smart|i/o|click|sector", emergency=True, rerun=False)
FORMAT = Format(
    "smartctl",
    r"^(?:smartctl|nvme smart-log)\b",
    r"^smartctl \d|^ *+SMART (?:overall-health|Health Status)|^=== START OF"
    r"|\"(?:smartctl|smart_status|critical_warning)\""
    r"|^ *+\d{1,3} [\w-]++ ++(?:0x00[0-9a-f]{2}|[POSRCK-]{6}) |^ *+[Cc]ritical[ _][Ww]arning\s*+:"
    r"|^SMART (?:Self-test|Error) [Ll]og|grown defect list:|\bDevice: /dev/|^Error counter log:|^Drive Trip Temp"
    rf"|{LABELLED_ROW}",
    _judge_paste,
)
