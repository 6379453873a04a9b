"""A user's own SSH set-up, and an sshd of its own inside the lab."""

import itertools
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.lab import run

_PORTS = itertools.count(2200)


class Site(ExitStack):
    """The sshd is the host `target`, and is started by `start`, with the lines of `server`."""

    def __init__(self, lab):
        super().__init__()
        self.lab, self.port, self.identity = lab, next(_PORTS), lab.key
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))  # short enough for a socket
        self.inside = Path(tempfile.mkdtemp(dir=lab.root / "etc/ssh"))
        self.config = self.folder / "config"
        self.known_hosts = self.write("known_hosts", f"* {self.host_key()}")
        self.server = []
        self.then_open_a_master = False
        self._agent = "none"

    def start(self, config=""):
        lines = [f"Port {self.port}", f"PidFile {self.as_seen_inside(self.inside)}/pid", *self.server]
        (self.inside / "sshd_config").write_text("\n".join([*lines, ""]))
        self.lab.sh(f"/usr/sbin/sshd -f {self.as_seen_inside(self.inside)}/sshd_config")
        self.lab.wait_until(f"test -s {self.as_seen_inside(self.inside)}/pid")
        self.callback(self.stop)
        self.configure(config)
        if self.then_open_a_master:
            self.open_master()
            self.identity = "none"
            self.configure(config)

    def stop(self):
        pid = f"{self.as_seen_inside(self.inside)}/pid"
        self.lab.sh(f"kill $(cat {pid})", check=False)
        self.lab.wait_until(f"! test -e {pid}")

    def configure(self, config):
        self.config.write_text(
            f"{config}\n{self.lab.ssh_config.read_text()}\nHost target\nHostName 127.0.0.1\nPort {self.port}\n"
            f"User root\nIdentityFile {self.identity}\nIdentitiesOnly yes\nIdentityAgent {self._agent}\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
        )

    def ssh(self, *words):
        """Whether ssh succeeds, with nobody to ask."""
        command = ["ssh", "-F", self.config, "-o", "BatchMode=yes", *words]
        return subprocess.call(list(map(str, command)), stdin=subprocess.DEVNULL, timeout=60) == 0

    def open_master(self, *words):
        assert self.ssh("-MNf", *words, "target")
        self.callback(self.close_master)

    def close_master(self):
        self.ssh("-q", "-O", "exit", "target")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def host_key(self, kind="ed25519"):
        return self.public(self.lab.root / f"etc/ssh/ssh_host_{kind}_key")

    def key(self, name, *options):
        run("ssh-keygen", "-q", "-N", "", "-t", "ed25519", *options, "-f", self.folder / name)
        return self.folder / name

    def public(self, key):
        return Path(f"{key}.pub").read_text()

    def certified_key(self, *options):
        """From here on, the server takes only certificates."""
        authority, key = self.key("authority"), self.key("certified", *options)
        run("ssh-keygen", "-s", authority, "-I", "me", "-n", "root", f"{key}.pub")
        (self.inside / "ca.pub").write_text(self.public(authority))
        self.server += [f"TrustedUserCAKeys {self.as_seen_inside(self.inside)}/ca.pub", "AuthorizedKeysFile none"]
        return key

    def add_to_agent(self, key):
        self._agent = self.folder / "agent"
        agent = self.enter_context(subprocess.Popen(["ssh-agent", "-D", "-a", self._agent], stdout=subprocess.PIPE))
        self.callback(agent.terminate)
        agent.stdout.readline()
        run("ssh-add", key, env=os.environ | {"SSH_AUTH_SOCK": str(self._agent)})

    def as_seen_inside(self, path):
        return "/" / path.relative_to(self.lab.root)
