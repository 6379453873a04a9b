"""Listening for HTTP, for the service and for the evaluation's environment."""

import socket
from typing import Any

from triage.core.errors import TriageError


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # a TypeError is for a name that cannot be encoded
        why = str(error.strerror if isinstance(error, OSError) else error).partition(" (while")[0]
        raise TriageError(f"Cannot listen on {host} port {port}: {why}. Choose another --host or --port.") from error
    # Connections inherit it. Without it, a short answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{port}"


def run_server(server: Any, listener: socket.socket) -> None:
    import uvicorn

    settings = uvicorn.Config(server, log_level="warning", timeout_graceful_shutdown=5, ws_max_size=2**20)
    uvicorn.Server(settings).run([listener])
