"""A mail server's queue first, then what never got there."""

from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, first_of, gather, unless_incomplete
from triage.checks.facts.changes import beside_changes
from triage.checks.facts.log_stamps import Now
from triage.checks.facts.mail_queue import MOST_MESSAGES, Backlog, Message, backlogs, is_exim, queue_of
from triage.checks.facts.postfix import MAIN_CF, outcomes_in, parse_settings, submissions
from triage.checks.facts.service_logs import recent_logs
from triage.checks.facts.services import Service
from triage.checks.facts.texts import text_of
from triage.checks.rulebook.mail import MAIL_STUCK
from triage.checks.rules.mail.backlog import FULL_DISK, cause_of, flood_in, is_about_the_relay, is_many
from triage.checks.rules.mail.names import DNS_TROUBLES
from triage.checks.rules.mail.reasons import with_its_settings
from triage.checks.rules.mail.refusals import misconfigured, refused
from triage.checks.rules.mail.server import FLUSH, Postfix, as_advice, then_flush
from triage.core.models import Finding, Impact
from triage.core.text import one_line

_MOST_BACKLOGS = 4


def examine_queue(case: Case, server: Service, now: float) -> Reading[None]:
    queue = (yield from queue_of(server, now)).seen
    flush = "exim -qf" if any(map(is_exim, server.processes)) else FLUSH
    for backlog in [backlog for backlog in backlogs(queue) if is_many(case, backlog, now)][:1]:
        cause = Cause(one_line(backlog.typical.reason, 300), backlog.typical.evidence)
        impact = None if case.suspected else Impact.DEGRADED
        case.report(MAIL_STUCK.finding(server.name, cause, impact=impact, waiting=backlog.in_words(now), flush=flush))


def examine_postfix(case: Case, server: Service | None, now: Now) -> Reading[None]:
    queue, main = yield from gather(queue_of(server, now.time), text_of(MAIN_CF))
    if not main.output.ok:
        main.output.mark_unanswered()
    logs = (yield from recent_logs(server)) if server else []
    lines = max((log.lines for log in logs), key=len, default=[])  # the journal and mail.log say the same
    if case.suspected and server and all(log.name == server.name for log in logs):
        lines = sorted([*lines, *(yield from submissions(now))], key=lambda line: -line.age)
    name = server.name if server else "postfix.service"
    outcomes = list(outcomes_in(lines))
    postfix = Postfix(case, name, now.time, server is not None, parse_settings(main), queue.seen, lines, outcomes)
    readings = [_stuck(postfix, backlog) for backlog in backlogs(queue.seen)[:_MOST_BACKLOGS]]
    findings = yield from gather(first_of(readings), unless_incomplete(refused(postfix)))
    case.report(*_without_twins(findings))
    if case.suspected and not any(findings):
        case.report((yield from misconfigured(postfix)))


def _without_twins(findings: Sequence[Finding | None]) -> list[Finding | None]:
    """One broken table or filter both holds mail up and turns it away."""
    stuck, turned_away = findings
    if stuck and turned_away and not set(stuck.evidence).isdisjoint(turned_away.evidence):
        turned_away = turned_away.model_copy(update={"caused_by": (stuck.key,)})
    return [stuck, turned_away]


def _stuck(postfix: Postfix, backlog: Backlog) -> Reading[Finding | None]:
    case, reason = postfix.case, backlog.typical.reason
    if len(backlog.messages) < (1 if case.suspected else 3):
        return None
    cause, flood = (yield from unless_incomplete(cause_of(postfix, backlog))), flood_in(postfix.queue)
    is_certain = bool(cause or flood) or is_about_the_relay(postfix, reason)
    if not is_certain and not is_many(case, backlog, postfix.now):
        return None
    cause = _with_reason(cause or with_its_settings(postfix, reason), backlog.typical)
    if flood:
        cause = replace(as_advice(cause, flood.advice), summary=f"{flood.summary}; {cause.summary}")
    cause = then_flush(cause, postfix, backlog)
    cause = yield from beside_changes(cause, backlog.messages[0].arrived, ["postfix", "/etc/postfix"])
    waiting = ("at least " if len(postfix.queue) >= MOST_MESSAGES else "") + backlog.in_words(postfix.now)
    is_urgent = case.suspected or (is_certain and backlog.queue != "hold")
    impact = None if is_urgent else Impact.DEGRADED
    return MAIL_STUCK.finding(postfix.name, cause, impact=impact, waiting=waiting, flush=FLUSH)


def _with_reason(cause: Cause, message: Message) -> Cause:
    said = one_line(message.reason, 300)
    deeper = [*cause.caused_by, *(FULL_DISK if "No space" in said else [])]
    if not cause.summary:
        deeper += DNS_TROUBLES if "Name service error" in said else []
        return replace(cause, summary=said, caused_by=deeper).citing(*message.evidence)
    detail = f'The queue says "{said}". {cause.detail}'.strip() if said else cause.detail
    return replace(cause, detail=detail, caused_by=deeper).citing(*message.evidence)
