"""The routes for hosts."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Header, Path
from fastapi.responses import Response
from pydantic import Field, TypeAdapter

from triage.api.backend import Operator, TheService, Viewer
from triage.api.bodies import Body, Filled, Text
from triage.api.routes import PROBLEMS, Problem
from triage.api.wording import for_a_page
from triage.app.hosts import HostLine, HostPage
from triage.core.activity import Activity

_LINES = TypeAdapter(list[HostLine])
_PROBLEMS = {code: PROBLEMS[code] for code in (401, 403, 422)} | {
    404: "There is no such host.",
    409: "The host is not in the inventory.",
    429: "That host, or too many others, are being read.",
    502: "The host cannot be reached.",
}

HostName = Annotated[str, Path(description="In any letter case.")]

router = APIRouter(responses={code: {"model": Problem, "description": text} for code, text in _PROBLEMS.items()})


class ActivityWanted(Body):
    authorization: Filled = Field(description="Your word that you may service it.", examples=["Ticket 4711"])
    since: Text | None = Field(None, description="As in 1h, 3d, tue or a date. By default, 3d.", examples=["3d"])


@router.get("/hosts", response_model=list[HostLine])
def list_hosts(_: Viewer, service: TheService, if_none_match: Annotated[str, Header()] = "") -> Response:
    """Each host's current state, the worst first. It answers 304 if nothing differs from the ETag that you send."""
    body = for_a_page(_LINES.dump_json(service.fleet.lines()).decode()).encode()
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    if tag in if_none_match:  # a proxy that compresses puts W/ before it
        return Response(status_code=304, headers={"ETag": tag})
    return Response(body, media_type="application/json", headers={"ETag": tag})


@router.get("/hosts/{name:path}")
def get_host(_: Viewer, service: TheService, name: HostName) -> HostPage:
    return service.fleet.page(name)


@router.post("/hosts/{name:path}/activity")
def read_activity(caller: Operator, service: TheService, name: HostName, wanted: ActivityWanted) -> Activity:
    """Reads what changed and the errors now, in a read-only session of its own."""
    return service.fleet.read_activity(name, wanted.authorization, caller.name, wanted.since or None)
