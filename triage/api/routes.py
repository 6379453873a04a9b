"""The routes for sessions and decisions."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, StrictBool, StringConstraints
from sse_starlette import EventSourceResponse

from triage.api.backend import Approver, Operator, TheService, Viewer
from triage.api.streams import backlog
from triage.app import audit, dismissal
from triage.app.card import Row, card_of
from triage.app.documents import render
from triage.app.records import Summary
from triage.app.report import Report, ReportedRemediation, reported_remediation
from triage.app.safety import MAX_TYPED_LENGTH, safety_advice
from triage.core.errors import Busy, UsageError
from triage.core.models import Capability, Level
from triage.core.state import Progress
from triage.core.tokens import Caller

_DOCUMENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TYPED_LENGTH)]
Filled = Annotated[Text, Field(min_length=1)]
SessionStatus = Literal["running", "awaiting_approval", "awaiting_answer", "completed", "stopped", "failed"]


class Problem(BaseModel):
    detail: str


PROBLEMS = {
    401: "The token is missing or wrong.",
    403: "The token's role is too low, or another person must approve.",
    404: "There is no such session, remediation or dispute.",
    409: "It was already decided, the digest is stale, or the session is in another state.",
    410: "The session has been archived. The answer says where to.",
    413: "The body is over 1 MB.",
    422: "The request is malformed.",
    429: "Too many sessions or streams are running.",
}
router = APIRouter(responses={code: {"model": Problem, "description": text} for code, text in PROBLEMS.items()})


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewSession(Body):
    target: Filled = Field(description="`mock`, or the name of a host in the inventory.", examples=["mock"])
    authorization: Filled = Field(description="Your word that you may service it.", examples=["Ticket 4711"])
    capability: Capability | None = Field(None, description="It is lowered to what the inventory allows.")
    dry_run: StrictBool | None = None
    symptom: Text | None = None
    brain: Literal["auto", "claude", "rules"] | None = None


class Decision(Body):
    decision: Literal["approve", "reject"]
    digest: Filled = Field(description="Of the remediation, as you were shown it.")
    reason: Text | None = None
    accept_no_rollback: StrictBool | None = Field(None, description="Needed where `needs_confirmation` is true.")
    confirm_host: Text | None = Field(None, description="The target's name; needed where `destructive` is true.")


class Dismissal(Body):
    key: Filled = Field(description="Of a finding that has a `dispute`.")
    reason: Text | None = Field(None, description="Needed for an emergency.")


class NewMessage(Body):
    text: Filled
    photo: Base64Bytes | None = Field(None, description="In a relay session. The person is asked before it is sent on.")


class ShownRemediation(ReportedRemediation):
    rationale: str
    card: list[Row] = Field(description="All that the terminal's approval screen shows.")


class TargetOnOffer(BaseModel):
    name: str
    capability: Capability


@router.get("/health", responses={})
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/me")
async def who_am_i(caller: Viewer) -> Caller:
    return caller


@router.get("/targets")
def list_targets(_: Viewer, service: TheService) -> list[TargetOnOffer]:
    """The names that a session may be started on, each with the most that it allows."""
    return [TargetOnOffer(name=name, capability=it.capability) for name, it in service.hosts.items() if not it.obstacle]


@router.post("/sessions", status_code=201)
def start_session(caller: Operator, service: TheService, new: NewSession) -> Report:
    """Answers at once with the report so far."""
    try:
        return service.app.report(service.start(caller.name, **new.model_dump(exclude_none=True)))
    except (UsageError, Busy) as error:
        raise type(error)(" ".join([*safety_advice(new.symptom or ""), str(error)])) from error


@router.get("/sessions", response_model=list[Summary])
def list_sessions(
    _: Viewer,
    service: TheService,
    host: Annotated[str, Query(max_length=1000, description="In any letter case; `*` and `?` are wildcards.")] = "",
    outcome: Level | Literal[""] = "",
    status: SessionStatus | Literal[""] = "",
    limit: Annotated[int, Query(ge=1)] = 500,
) -> Response:
    """Those that wait for a person come first, and then the newest."""
    stored = service.app.records.summaries_as_json(
        host=host, outcome=outcome, statuses=[status] if status else (), limit=limit, waiting_first=True
    )
    return Response(f"[{','.join(stored)}]", media_type="application/json")


@router.get("/sessions/{id}")
def get_report(_: Viewer, service: TheService, id: str) -> Report:
    return service.app.report(service.session(id), with_related=True)


@router.get("/sessions/{id}/report", response_class=Response)
def get_document(
    _: Viewer,
    service: TheService,
    id: str,
    form: Annotated[Literal["markdown", "html"], Query(alias="format")] = "markdown",
) -> Response:
    """The report for a ticket or a post-mortem, as from `triage report --format`."""
    document = render(service.app.report(service.session(id), with_related=True), form)
    return Response(document, media_type=f"text/{form}", headers={"Content-Security-Policy": _DOCUMENT_POLICY})


@router.get("/sessions/{id}/journal", response_class=StreamingResponse)
def export_journal(_: Viewer, service: TheService, id: str) -> StreamingResponse:
    """Signed JSON Lines, as from `triage journal export`."""
    lines = list(audit.export(service.app.journal, service.session(id).id))
    return StreamingResponse(iter(["".join(lines)]), media_type="application/x-ndjson")


@router.get("/sessions/{id}/events", response_class=EventSourceResponse)
def stream_events(
    _: Viewer,
    service: TheService,
    request: Request,
    id: str,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
    follow: Annotated[bool, Query(description="If false, it closes once it has sent what there is.")] = True,
) -> Response:
    """The journal's events, each with its sequence number as its id. It closes once the session has ended."""
    length = service.require(id)
    if not follow:
        if length <= last_event_id:
            return Response(media_type="text/event-stream")
        return StreamingResponse(backlog(service, id, last_event_id, length), media_type="text/event-stream")
    streams = request.app.state.backend.streams
    streams.admit()
    return EventSourceResponse(
        streams.follow(service, id, last_event_id, request.state.token), sep="\n", send_timeout=60
    )


@router.get("/sessions/{id}/remediations")
def list_remediations(_: Viewer, service: TheService, id: str) -> list[ShownRemediation]:
    return list(map(_shown, service.session(id).state.remediations.values()))


@router.post("/sessions/{id}/remediations/{rid}/decision")
def decide(caller: Approver, service: TheService, id: str, rid: str, decision: Decision) -> ShownRemediation:
    """Records the decision. A session that was started here then resumes by itself."""
    session = service.session(id)
    progress = service.remediation(session, rid)
    service.app.decide(
        session,
        progress,
        approve=decision.decision == "approve",
        digest=decision.digest,
        by=caller.name,
        reason=decision.reason or "",
        accept_no_rollback=bool(decision.accept_no_rollback),
        typed_host=decision.confirm_host or "",
    )
    return _shown(progress)


@router.post("/sessions/{id}/remediations/{rid}/rollback", status_code=201)
def propose_undo(caller: Operator, service: TheService, id: str, rid: str) -> ShownRemediation:
    """Proposes the undo, which is then approved like any change."""
    session = service.session(id)
    return _shown(service.propose_undo(caller.name, session, service.remediation(session, rid)))


@router.post("/sessions/{id}/dismissals")
def dismiss_finding(caller: Approver, service: TheService, id: str, asked: Dismissal) -> Report:
    """Agrees with the model's dispute, so that the finding no longer counts in this session."""
    session = service.session(id)
    dismissal.dismiss(session, asked.key, service.app.typed(asked.reason or ""), caller.name)
    return service.app.report(session)


@router.post("/sessions/{id}/messages")
def send_message(caller: Operator, service: TheService, id: str, message: NewMessage) -> Report:
    """Answers a question or asks a follow-up, and lets a session that had stopped go on."""
    session = service.session(id)
    service.say(caller.name, session, message.text, message.photo)
    return service.app.report(session)


def _shown(progress: Progress) -> ShownRemediation:
    it = progress.remediation
    return ShownRemediation(**dict(reported_remediation(progress)), rationale=it.rationale, card=card_of(it))
