"""The options of a login that paramiko is made to follow."""

import getpass
import os
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from triage.core.files import full_path
from triage.transports.ssh.route import Route

ALGORITHMS = {"Ciphers": "ciphers", "MACs": "digests", "KexAlgorithms": "kex", "HostKeyAlgorithms": "key_types"}
_DEFAULT_KEYS = [f"~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ed25519")]
_SWITCHES = {
    "publickey": ("pubkeyauthentication",),
    "password": ("passwordauthentication",),
    "keyboard-interactive": ("kbdinteractiveauthentication", "challengeresponseauthentication"),
}


def key_files(route: Route) -> list[Path]:
    named = route.options.get("identityfile", _DEFAULT_KEYS)
    return [Path(route.target.key)] if route.target.key else _paths(route, named)


def known_hosts_files(route: Route) -> list[Path]:
    own = route.known_hosts_files if "userknownhostsfile" in route.options else ["~/.ssh/known_hosts"]
    return _paths(route, [*own, *(route.option("globalknownhostsfile") or "/etc/ssh/ssh_known_hosts").split()])


def agent_socket(route: Route) -> str:
    named = route.options.get("identityagent", ["SSH_AUTH_SOCK"])
    if named[0].lstrip("$") == "SSH_AUTH_SOCK":
        return os.environ.get("SSH_AUTH_SOCK", "")
    return "".join(map(str, _paths(route, named[:1])))


def forbidden_methods(route: Route) -> set[str]:
    preferred = (route.option("preferredauthentications") or ",".join(_SWITCHES)).split(",")
    return {
        method for method, switches in _SWITCHES.items() if method not in preferred or any(map(route.forbids, switches))
    }


def allowed(route: Route, option: str, algorithms: Iterable[str]) -> tuple[str, ...]:
    """Those of paramiko's that a list such as Ciphers leaves. It may add to the usual ones, or take from them."""
    given = route.option(option.lower())
    if not given or given.startswith(("+", "^")):
        return tuple(algorithms)
    patterns = given.removeprefix("-").split(",")
    is_wanted = not given.startswith("-")
    return tuple(name for name in algorithms if any(fnmatchcase(name, pattern) for pattern in patterns) == is_wanted)


def _paths(route: Route, names: list[str]) -> list[Path]:
    local = socket.gethostname()
    tokens = {"d": str(Path.home()), "i": str(os.getuid()), "u": getpass.getuser(), "l": local}
    return [
        full_path(os.path.expandvars(route.expanded(name, L=local.partition(".")[0], **tokens)))
        for name in names
        if name != "none"
    ]
