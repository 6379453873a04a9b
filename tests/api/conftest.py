import threading
from contextlib import ExitStack

import pytest
import uvicorn

from tests.support.server import Server, eventually
from triage.api.server import create_server
from triage.app.operations import App
from triage.app.settings import load_settings


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts the service on a real port, in a thread of this process, which is quicker than `Server`."""
    with ExitStack() as cleanup:

        def start(inventory="", **settings):
            if inventory:
                (tmp_path / "hosts").write_text(inventory)
                settings["inventory"] = tmp_path / "hosts"
            for name, value in settings.items():
                monkeypatch.setenv(f"TRIAGE_{name.upper()}", str(value))
            server, application = Server(), create_server(lambda: App(load_settings()))
            config = uvicorn.Config(application, port=server.port, timeout_graceful_shutdown=0.1, access_log=False)
            running = uvicorn.Server(config)
            thread = threading.Thread(target=running.run)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(setattr, running, "should_exit", True)
            eventually(lambda: running.started)
            return server

        yield start
