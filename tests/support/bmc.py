"""BMCs on loopback: a small one whose resources a test can change, and sushy's emulator."""

import base64
import hashlib
import json
import socket
import ssl
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ROOT = "/redfish/v1"
HEALTHY = (Path(__file__).parents[1] / "data/redfish/healthy.json").read_text()


def change(tree, changes):
    """Each key is a path, a space, and the way to a property, as in `/Systems/1 Status/Health`."""
    for place, value in changes.items():
        path, _, inner = place.partition(" ")
        *way, last = [path, *(int(it) if it.isdigit() else it for it in inner.split("/") if it)]
        holder = tree
        for step in way:
            holder = holder[step]
        holder[last] = value


class Bmc(ThreadingHTTPServer):
    """`tree` maps a path below the root to its JSON, to bytes, or to a function that is given the handler.

    `tls` is the newest version that it speaks, and its ciphers.
    """

    daemon_threads = True

    def __init__(self, login="", certificate_in=None, tls=None, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tree, self.requests, self.closing = json.loads(HEALTHY), [], threading.Event()
        self.login = login and "Basic " + base64.b64encode(login.encode()).decode()
        self.url = f"http{'s' * bool(certificate_in)}://127.0.0.1:{self.server_port}"
        if certificate_in:
            self.pem = certificate_in / "bmc.pem"
            self.fingerprint = _self_signed(self.pem, key or ec.generate_private_key(ec.SECP256R1()))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            if tls:
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    context.minimum_version = context.maximum_version = ssl.TLSVersion[tls[0]]
                context.set_ciphers(f"{tls[1]}:@SECLEVEL=0")
            context.load_cert_chain(self.pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def change(self, changes):
        change(self.tree, changes)

    @property
    def writes(self):
        return [(method, path, body) for method, path, _, body in self.requests if method != "GET"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, body))
        answer = self.server.tree.get(self.path.removeprefix(ROOT))
        with suppress(OSError):
            if self.server.login and self.headers["Authorization"] != self.server.login:
                self.send(401)
            elif callable(answer):
                answer(self)
            elif self.command != "GET":
                self.send(204)
            elif answer is None:
                self.send(404)
            else:
                self.send(200, answer if isinstance(answer, bytes) else json.dumps(answer).encode(), ETag='"v1"')

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _self_signed(path, key):
    now = datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=bmc")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()


class Emulator:
    system = f"{ROOT}/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094"

    def __init__(self, port, log):
        self.port, self.log, self.url = port, log, f"http://127.0.0.1:{port}"

    def state(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=20)
        try:
            connection.request("GET", self.system)
            return json.load(connection.getresponse())
        finally:
            connection.close()

    @property
    def writes(self):
        """From its own access log."""
        return [it for it in self.log.read_text().splitlines() if "HTTP/1.1" in it and "GET /" not in it]


@contextmanager
def emulator(folder, power="On"):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        running = Emulator(spare.getsockname()[1], folder / "emulator.log")
    system = {"uuid": running.system.rpartition("/")[2], "name": "fake", "power_state": power, "nics": []}
    config = folder / "emulator.conf"
    config.write_text(f"SUSHY_EMULATOR_STATE_DIR = {str(folder)!r}\nSUSHY_EMULATOR_FAKE_SYSTEMS = [{system!r}]\n")
    program = Path(sys.executable).with_name("sushy-emulator")
    command = [program, "--fake", "--config", config, "-i", "127.0.0.1", "-p", str(running.port)]
    with (
        running.log.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={"TMPDIR": str(folder)}) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while True:
                assert process.poll() is None, running.log.read_text()
                assert time.monotonic() < deadline
                with suppress(ConnectionError):
                    running.state()
                    break
                time.sleep(0.05)
            yield running
        finally:
            process.terminate()
