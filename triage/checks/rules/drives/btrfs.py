"""A btrfs filesystem's devices, chunks and last scrub."""

import shlex

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts.block_devices import BlockDevices, drive_of
from triage.checks.facts.btrfs import Figure, parse_counters, parse_scrub, parse_usage
from triage.checks.rulebook.arrays import (
    BTRFS_DATA_ERRORS,
    BTRFS_DEVICE_ERRORS,
    BTRFS_DEVICE_MISSING,
    BTRFS_OUT_OF_CHUNKS,
)
from triage.checks.rulebook.drives import drive_keys
from triage.core.models import Finding, Impact

_UNKNOWN_MACHINE = BlockDevices()


def judge_counters(case: Case, output: Output, devices: BlockDevices = _UNKNOWN_MACHINE) -> None:
    counters = parse_counters(output)
    if not (counters or output.unparsed_lines):
        raise Unrecognised
    for device, kinds in counters.items():
        if errors := {kind: count for kind, count in kinds.items() if count.value}:
            detail = f"By kind: {', '.join(f'{count.value:,} {kind}' for kind, count in errors.items())}."
            evidence = output.quote(*(count.line for count in errors.values()))
            cause = Cause(evidence=evidence, detail=detail, caused_by=drive_keys([drive_of(device)]))
            impact = Impact.FAILURE_IMMINENT if errors.keys() & {"write", "flush"} else None
            case.report(BTRFS_DEVICE_ERRORS.finding(device, cause, impact=impact, name=devices.label(device)))


def judge_usage(case: Case, output: Output, devices: BlockDevices = _UNKNOWN_MACHINE) -> None:
    if not (usage := parse_usage(output)):
        raise Unrecognised
    mount = _mount_asked_about(output)
    if usage.missing and not devices.in_container:
        case.report(BTRFS_DEVICE_MISSING.finding(mount, Cause(evidence=output.quote(usage.missing))))
    case.report(_out_of_chunks(mount, usage.sizes, output))


def _out_of_chunks(mount: str, sizes: dict[str, Figure], source: Output) -> Finding | None:
    if not sizes.keys() >= {"Device size", "Device unallocated", "Metadata size"}:
        return None
    unallocated, metadata = sizes["Device unallocated"], sizes["Metadata size"]
    needed = sum(sizes[label].value for label in ("Metadata used", "Global reserve") if label in sizes)
    if unallocated.value >= min(sizes["Device size"].value * 0.02, 2**30) or needed <= metadata.value * 0.95:
        return None
    detail = "Every chunk is allocated, and those for metadata are full."
    cause = Cause(evidence=source.quote(unallocated.line, metadata.line), detail=detail)
    return BTRFS_OUT_OF_CHUNKS.finding(mount, cause)


def _judge_scrub(case: Case, output: Output) -> None:
    if (counts := parse_scrub(output)) is None:
        raise Unrecognised
    if blocks := counts.get("uncorrectable"):
        rule, fate = BTRFS_DATA_ERRORS, "could not repair"
    elif blocks := counts.get("corrected"):
        rule, fate = BTRFS_DEVICE_ERRORS, "repaired"
    else:
        return
    cause = Cause(evidence=output.quote(blocks.line), detail=f"Blocks that a scrub {fate}: {blocks.value}.")
    case.report(rule.finding(_mount_asked_about(output), cause))


def _mount_asked_about(output: Output) -> str:
    return next((word for word in reversed(shlex.split(output.command)) if word.startswith("/")), "shown")


FORMATS = (
    Format("btrfs device stats", r"^btrfs\b.* dev\w* st", r"write_io_errs", judge_counters),
    Format(
        "btrfs filesystem usage", r"^btrfs fi\w* (?:us|sh)", r"Device unallocated:|Total devices \d+ FS", judge_usage
    ),
    Format("btrfs scrub", r"^btrfs scrub", r"^ *+(?:Error summary:|scrub status for )", _judge_scrub),
)
