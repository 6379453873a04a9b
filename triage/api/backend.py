"""The service behind the routes, and who is calling it."""

import threading
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from triage.api.streams import Streams
from triage.app.operations import App
from triage.app.service import Service
from triage.core.errors import Forbidden
from triage.core.tokens import Caller, Role


class Backend:
    """Opens the service at its first use, so that importing the application touches nothing."""

    def __init__(self, open_app: Callable[[], App]) -> None:
        self.streams = Streams()
        self._open_app, self._lock = open_app, threading.Lock()
        self._service: Service | None = None

    @property
    def service(self) -> Service:
        with self._lock:
            self._service = self._service or Service(self._open_app(), self.streams.wake)
            return self._service

    def close(self) -> None:
        if self._service:
            self._service.close()
            self._service = None


async def _service(request: Request) -> Service:
    service: Service = request.app.state.backend.service
    return service


def _at_least(role: Role) -> Any:
    # The token itself was checked before routing. Naming the scheme here puts it in the docs.
    async def allowed(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Caller:
        caller: Caller = request.state.caller
        if too_low := caller.why_not(role):
            raise Forbidden(too_low)
        return caller

    return Depends(allowed)


TheService = Annotated[Service, Depends(_service)]
Viewer = Annotated[Caller, _at_least(Role.VIEWER)]
Operator = Annotated[Caller, _at_least(Role.OPERATOR)]
Approver = Annotated[Caller, _at_least(Role.APPROVER)]
