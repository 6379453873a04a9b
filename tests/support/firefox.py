"""Debian's Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.server import eventually

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
# Whatever it would fetch for itself goes to a closed port on loopback.
_PREFERENCES = {"type": 1, "socks": "127.0.0.1", "socks_port": 9, "socks_remote_dns": True, "allow_bypass": False}


@contextmanager
def firefox(profile):
    lines = (f'user_pref("network.proxy.{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    with subprocess.Popen([PROGRAM, "--headless", "--profile", profile, "--remote-debugging-port", "0"]) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            port = json.loads(eventually(lambda: announced.exists() and announced.read_text()))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def find(self, selector, text=""):
        """Waits until such an element is there, in view, and can be clicked."""
        expression = f"""[...document.querySelectorAll({json.dumps(selector)})].find((element) => {{
            if (!element.textContent.includes({json.dumps(text)})) return false;
            element.scrollIntoView({{block: "center"}});
            return getComputedStyle(element).pointerEvents !== "none";
        }})"""
        where = {"expression": expression, "target": {"context": self._context}, "awaitPromise": False}
        return eventually(lambda: self._call("script.evaluate", **where)["result"].get("sharedId"))

    def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": self.find(selector, text)}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def fill(self, selector, text):
        self.click(selector)
        self._perform("key", [{"type": move, "value": letter} for letter in text for move in ("keyDown", "keyUp")])

    def _perform(self, kind, actions):
        self._call(
            "input.performActions", context=self._context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": next(self._numbers), "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv(timeout=60))
        assert answer["type"] == "success", answer
        return answer["result"]
