"""Runs the checks that have not yet moved to `rules` on the engine."""

from collections.abc import Iterable, Sequence

from triage.checks import base, hardware, network, offline, redfish, services, storage, system
from triage.checks.engine.check import Case, Check, Format, Unrecognised
from triage.checks.engine.output import Output
from triage.checks.engine.reading import Reading

HARDWARE = hardware.CHECKS
SHELL = (*system.CHECKS, *hardware.CHECKS, *storage.CHECKS, *services.CHECKS, *network.CHECKS)
OFFLINE = offline.CHECKS
REDFISH = redfish.CHECKS
FORMATS = (*hardware.FORMATS, *storage.FORMATS, *services.FORMATS, *network.FORMATS, *system.FORMATS)


def checks(new: Sequence[Check], old: Iterable[base.Check]) -> tuple[Check, ...]:
    return tuple(({check.name: _check(check) for check in old} | {check.name: check for check in new}).values())


def formats(new: Sequence[Format]) -> tuple[Format, ...]:
    return tuple(({form.name: _format(form) for form in FORMATS} | {form.name: form for form in new}).values())


def _check(old: base.Check) -> Check:
    def examine(case: Case) -> Reading[None]:
        reading = old.examine(base.Case(**vars(case)))
        try:
            probes = next(reading)
            while True:
                outputs = yield probes
                for output in outputs:
                    output.accounted_for = not output.could_hide_anything
                probes = reading.send([output._read for output in outputs])
        except StopIteration:
            return

    return Check(old.name, examine, old.symptoms, old.emergency, old.rerun)


def _format(old: base.Format) -> Format:
    def judge(case: Case, output: Output) -> None:
        if (findings := old.judge(output._read, case.thresholds)) is None:
            raise Unrecognised
        case.report(*findings)

    return Format(old.name, old.command, old.looks_like, judge)
