"""Turns a proposal into a remediation: checks it, and works out all that the approval screen shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from triage.core.change import Protection, Remediation, RewriteStep, Step, Touched
from triage.core.errors import FileError, Refused
from triage.core.gate.lexer import MAX_COMMAND_LENGTH
from triage.core.models import KEYLESS, UNCONFIRMED, Capability, CommandStep, EditStep, Proposal, Rationale
from triage.core.paths import is_within
from triage.core.place_words import kinds_in_words
from triage.core.redaction import MARKER
from triage.core.session import new_id
from triage.core.word import Word
from triage.remediation import success
from triage.remediation.edits import MISSING, Edit, plan_edits, sketch_edits
from triage.remediation.effects import Effects
from triage.remediation.ladder import choose_protection
from triage.remediation.managed_files import managed_notice
from triage.remediation.pins import Pins, pin
from triage.remediation.platform import Hazards
from triage.remediation.workbench import Workbench

MAX_STEPS = 50
_MOST_NOTICES = 10


def prepare(bench: Workbench, proposal: Proposal, written_by: str = "") -> Remediation:
    """Raises Refused, with the reason, if no person should be asked about it."""
    _check(bench, proposal, needs_check=not written_by)
    proposal = proposal.model_copy(update={"verify": tuple(map(bench.changes.completed, proposal.verify))})
    return assemble(bench, proposal, proposal.steps, Effects(), written_by=written_by)


def assemble(
    bench: Workbench,
    why: Rationale,
    steps: Sequence[Step],
    effects: Effects,
    warnings: Sequence[str] = (),
    pins: Pins | None = None,
    written_by: str = "",
) -> Remediation:
    """`pins` are those of a restore step, whose paths are in `effects` already."""
    changes, remediation_id = bench.changes, new_id()
    by_hand = bench.transport.offers is Capability.ADVISE_ONLY
    edits = sketch_edits(steps) if by_hand else plan_edits(bench, steps)
    only_files: list[bool] = []
    if by_hand:
        warnings = (*warnings, "Triage can take no backup here. Copy each file before you change it.")
    else:
        only_files = _survey(bench, steps, edits, effects)
    as_written = [step.command for step in steps if isinstance(step, CommandStep)]
    of_steps = changes.hazards(as_written)
    of_undo = changes.hazards((*why.before_restore_commands, *why.rollback_commands))
    named = [*effects.paths, *(Touched(path=step.path) for step in steps if isinstance(step, EditStep))]
    approved_checks = [check.command for check in why.verify if check.needs_approval]
    of_checks = changes.hazards(approved_checks)
    _refuse_if_protected(bench, named, of_steps, of_undo, of_checks)
    if of_checks.writes:
        effects.unknown.append("Whatever a check that needs approval changes is neither backed up nor undone.")

    about_space = any(key.startswith("disk.") for key in why.fixes or ()) or any(
        re.match(r"(df|du)\b", check.command) for check in why.verify
    )
    running = not (by_hand or bench.identity.mounted_at)
    at_stake = of_steps.access_at_stake(named) if running else None
    if at_stake and effects.beyond_files and not why.rollback_commands:
        effects.unknown.append("With no rollback command, neither the guard nor an undo may bring the login back.")
    irreversible = bool(why.irreversible.strip())
    protection = choose_protection(bench, effects, remediation_id, about_space=about_space, irreversible=irreversible)
    if not (effects.touched or of_checks.writes) and len(as_written) == len(steps):
        protection = protection.model_copy(update={"risk": changes.risk_of(as_written)})
    tests, untested = changes.config_tests(steps, only_files) if written_by and running and only_files else ([], [])

    # A file's first edit saw it as it is now.
    edited = {edit.operation.path: edit.operation.expected_sha256 or MISSING for edit in reversed(edits.values())}
    pins = pin(bench, effects, pins or Pins())
    managed = (managed_notice(path, content) for path, content in pins.texts.items())
    notices = islice(filter(None, managed), _MOST_NOTICES)
    problems = [] if by_hand else success.problems_now(bench, why.verify, "See whether the success check fails now")
    worded = {name: value for name, value in why if name in Rationale.model_fields}
    return Remediation(
        **worded | {"rollback_plan": why.rollback_plan.strip() or _way_back(protection, why)},
        id=remediation_id,
        session_id=bench.session.id,
        target=bench.session.state.created.target.name,
        hostname=bench.identity.hostname,
        host_key=bench.identity.host_key,
        steps=tuple(steps),
        diffs=tuple(edits[index].diff if index in edits else "" for index in range(len(steps))),
        pinned=edited,
        pinned_states=pins.states,
        not_pinned=tuple(path for path in pins.loose if path not in edited),
        protection=protection,
        guard=changes.guard(at_stake, protection, why.rollback_commands, remediation_id) if at_stake else None,
        claims={finding.key: finding.title for finding in success.claimed_findings(why.fixes, bench.session.state)},
        failing=tuple(map(bool, problems)),
        time_limit=bench.time_limit if approved_checks or tests else 0,
        config_tests=tuple(tests),
        site_checks=tuple(check.name for check in bench.site_checks),
        written_by=written_by,
        warnings=(
            *warnings,
            *untested,
            *notices,
            *_on_failing_hardware(bench, effects),
            *_of_the_login(bench, at_stake),
        ),
        dangers=tuple(dict.fromkeys([*of_steps.dangers, *of_undo.dangers])),
    )


def _of_the_login(bench: Workbench, at_stake: str | None) -> Iterator[str]:
    if setting := bench.identity.key_unchecked_by:
        yield (
            f"Your SSH configuration skips the host key check ({setting}), "
            "so nothing shows that this is the machine that you mean."
        )
    if bench.identity.host_key.startswith(KEYLESS):
        yield "Its host key could not be confirmed, so an approval lasts only as long as this connection."
    if bench.identity.host_key.startswith(UNCONFIRMED):
        yield "It is reached over plain HTTP, so no certificate shows that this is the machine that you mean."
    if at_stake and bench.identity.shared_login:
        yield "Triage came in through your open connection. The guard's fresh login needs your key or password."


def _survey(bench: Workbench, steps: Sequence[Step], edits: Mapping[int, Edit], effects: Effects) -> list[bool]:
    """Adds to `effects`, and says of each step whether it does nothing but change files."""
    surveyor, only_files = bench.changes.surveyor(effects), []
    for index, step in enumerate(steps):
        uncovered = len(effects.unknown) + len(effects.beyond_files)
        if isinstance(step, EditStep):
            if (path := edits[index].operation.path) in effects.rewritten_by_commands:
                raise Refused(
                    f"An earlier command changes {path}, so no exact diff can be shown. Propose it afterwards."
                )
            surveyor.edit(path)
        elif isinstance(step, CommandStep):
            surveyor.command(step.command)
        is_a_read = isinstance(step, CommandStep) and bench.reader.gate.judge(step.command).allowed
        only_files.append(not is_a_read and len(effects.unknown) + len(effects.beyond_files) == uncovered)
    return only_files


def _way_back(protection: Protection, why: Rationale) -> str:
    if protection.kind == "none":
        return "An undo runs the rollback commands." if why.rollback_commands else "There is no automatic undo."
    only_metadata = all(place.metadata_only for place in protection.touched)
    what = "owners and modes" if only_metadata else kinds_in_words(place.path for place in protection.touched)
    then = ", and runs the rollback commands" if why.rollback_commands else ""
    return f"An undo puts back the {what} that this changes{then}."


def refuse_protected_path(bench: Workbench, *paths: str) -> None:
    _refuse_if_protected(bench, [Touched(path=path) for path in paths], bench.changes.hazards([]))


def _refuse_if_protected(bench: Workbench, named: Sequence[Touched], *parts: Hazards) -> None:
    places = _protected(bench)
    for hazards in parts:
        if place := hazards.protected_among(named, places):
            raise Refused(f"It touches {place}, which this site lists in protected_paths. Leave that to a person.")
    for hazards in parts:
        if unit := hazards.protected_service_among(named, bench.policy.protected_units):
            raise Refused(f"It touches {unit}, which this site lists in protected_units. Leave that to a person.")


def _protected(bench: Workbench) -> list[str]:
    """The protected paths as they are written, and where they lead."""
    here = filter(bench.changes.is_full_path, bench.policy.protected_paths)
    plain = [Word(path) for path in here if not re.search(r"[*?\[]", path)]
    with suppress(FileError):
        return [*bench.policy.protected_paths, *(info.real for (info,) in bench.transport.inspect(plain) if info.real)]
    return list(bench.policy.protected_paths)


def _check(bench: Workbench, proposal: Proposal, *, needs_check: bool) -> None:
    if not 0 < len(proposal.steps) <= MAX_STEPS or not proposal.title.strip():
        raise Refused(f"A proposal needs a title, and from 1 to {MAX_STEPS} steps.")
    on_undo = [*proposal.before_restore_commands, *proposal.rollback_commands]
    if len(on_undo) > MAX_STEPS:
        raise Refused(f"An undo may have at most {MAX_STEPS} commands.")
    commands = [*(step.command for step in proposal.steps if isinstance(step, CommandStep)), *on_undo]
    refuse_unfit_commands(bench, [*commands, *(check.command for check in proposal.verify if check.needs_approval)])
    whole_files = {index for index, step in enumerate(proposal.steps) if isinstance(step, RewriteStep)}
    refuse_secrets(bench, proposal.model_dump(mode="json", exclude={"steps": whole_files}))
    if len(proposal.verify) > MAX_STEPS or (needs_check and not proposal.verify):
        raise Refused("`verify` needs at least one check that fails now and will pass once the change has worked.")
    for check in proposal.verify:
        success.refuse_if_unsound(bench, check)
    known = bench.session.state.findings
    if unknown := [key for key in proposal.fixes or () if key not in known]:
        raise Refused(f"`fixes` names the unknown key {unknown[0]}. The keys are: {', '.join(known) or 'none yet'}.")


def refuse_unfit_commands(bench: Workbench, commands: Sequence[str]) -> None:
    for command in commands:
        if not command.strip() or len(command) > MAX_COMMAND_LENGTH or "\0" in command:
            raise Refused(f"Each command must be text of 1 to {MAX_COMMAND_LENGTH} characters.")
        bench.reader.gate.check_step(command)


def refuse_secrets(bench: Workbench, written: object) -> None:
    if MARKER in str(written) or bench.reader.redactor.redact_within(written) != written:
        raise Refused(f"It holds a secret or {MARKER}. Leave those out; a person must do that on the machine.")


def _on_failing_hardware(bench: Workbench, effects: Effects) -> list[str]:
    return [
        f"This writes to {mount}, whose device is failing: {finding.title}. Copy the data off first."
        for finding in bench.session.state.open_findings
        for mount in finding.endangers
        if any(is_within(touched.path, mount) for touched in effects.paths)
    ]
