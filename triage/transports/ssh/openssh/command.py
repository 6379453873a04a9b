"""The command lines that Triage gives to `ssh`. Of two values for an option, ssh takes the first, so ours lead."""

import os
import re
import shlex
from pathlib import Path

from triage.transports.ssh.route import Route, home_is_moved, literal, quoted, ssh_arguments

_ONLY_A_LOGIN = {
    "ClearAllForwardings": "yes",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "Tunnel": "no",
    "PermitLocalCommand": "no",
    "ControlPersist": "no",
    "NumberOfPasswordPrompts": "1",
    "UpdateHostKeys": "no",
    "HashKnownHosts": "no",
    "FingerprintHash": "sha256",
    "LogLevel": "DEBUG1",  # which names the host key, and each step of the login
}
_UNKNOWN_TO_AN_OLD_SSH = {"RemoteCommand": "none", "ForkAfterAuthentication": "no", "LogVerbose": "none"}


# These are not for the login, or have done their work once `ssh -G` has run.
_NOT_PASSED_ON = re.compile(
    r"host|identityfile|canonical\w*|control\w*|\w*forward\w*|se(nd|t)env|userknownhostsfile", re.I
)
_PATHS = """
    certificatefile identityagent pkcs11provider revokedhostkeys securitykeyprovider xauthlocation
""".split()  # noqa: SIM905


def login(route: Route, known_hosts: Path, folder: Path, more: dict[str, str]) -> list[str]:
    """The user's own login, with no session and nothing forwarded."""
    options = _ONLY_A_LOGIN | {"UserKnownHostsFile": " ".join(_known_hosts(route, known_hosts))}
    options |= where_known(route, _UNKNOWN_TO_AN_OLD_SSH)
    if not route.option("proxycommand"):  # which may be waiting for a person
        options["ConnectTimeout"] = str(route.connect_timeout)
    given = [f"-o{name}={value}" for name, value in (options | more).items()]
    *users, end, host = ssh_arguments(route.target)
    if route.target.key and len(route.options.get("identityfile", ())) > 1:
        (folder / "config").write_text(_without_keys(route), errors="surrogateescape")
        users += ["-F", str(folder / "config")]
    return ["ssh", "-N", "-T", "-E", str(folder / "log"), *given, *_keys_in_home(route), *users, end, host]


def where_known(route: Route, options: dict[str, str]) -> dict[str, str]:
    """ssh refuses a name that its version or build does not know."""
    return {name: value for name, value in options.items() if name.lower() in route.options}


def through(socket: Path, *words: str) -> list[str]:
    """Uses an open connection. Where that is gone, ssh would make another, to whoever answers; this one fails."""
    alone = ["-F", os.devnull, "-oProxyCommand=false", "-oLogLevel=ERROR", "-oEscapeChar=none"]
    return ["ssh", *alone, "-S", literal(socket), *words]


def tunnel(socket: Path, host: str, port: int | str) -> dict[str, str]:
    """The options of a login that starts from the far end of an open connection."""
    forward = shlex.join(through(socket, "-W", f"[{host}]:{port}", "jump"))
    return {"ProxyCommand": literal(forward), "ProxyUseFdpass": "no"}


def skips_key_check(route: Route) -> str:
    """The setting under which ssh goes on with any key, if there is one."""
    if route.forbids("stricthostkeychecking"):
        return "StrictHostKeyChecking no"
    if route.option("stricthostkeychecking") == "accept-new" and route.known_hosts_files[:1] in ([], [os.devnull]):
        return "StrictHostKeyChecking accept-new, with no file to keep keys in"
    return ""


def _known_hosts(route: Route, own: Path) -> list[str]:
    """ssh writes a new key to the first. One that nobody checked must not be kept as if it were confirmed."""
    return [quoted(file) for file in (os.devnull if skips_key_check(route) else own, *route.known_hosts_files)]


def _without_keys(route: Route) -> str:
    """The user's configuration for this host. --key means that key alone, and no option of ssh takes one away."""
    lines = []
    for name, values in route.options.items():
        for value in () if _NOT_PASSED_ON.fullmatch(name) else values:
            value = literal(value) if name == "hostname" else value
            lines.append(f'{name} "{value}"\n' if name in _PATHS else f"{name} {value}\n")
    return "".join(lines)


def _keys_in_home(route: Route) -> list[str]:
    named = route.options.get("identityfile", []) if home_is_moved() and not route.target.key else []
    keys = [Path.home() / route.expanded(name[2:]) for name in named if name.startswith("~/")]
    return [f"-oIdentityFile={quoted(key)}" for key in keys if key.exists()]
