"""The routes for hosts."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Header, Path
from fastapi.responses import Response
from pydantic import TypeAdapter

from triage.api.backend import TheService, Viewer
from triage.api.routes import Problem
from triage.api.wording import for_a_page
from triage.app.hosts import HostLine, HostPage

_LINES = TypeAdapter(list[HostLine])
_PROBLEMS = {401: "The token is missing or wrong.", 404: "There is no such host."}

HostName = Annotated[str, Path(description="In any letter case.")]

router = APIRouter(responses={code: {"model": Problem, "description": text} for code, text in _PROBLEMS.items()})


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
