"""Why a login fails, in the same words whichever client tried it."""

from collections.abc import Iterable

from triage.core.errors import HostKeyChanged, TargetError
from triage.transports.ssh.route import Route

ONLY_AT_A_TERMINAL = "a password can be typed only at a terminal"
NEEDS_PASSPHRASE = "needs its passphrase; run at a terminal, or add it to your agent with ssh-add"
WRONG_PASSPHRASE = "did not open with that passphrase"
TOO_MANY_KEYS = "the server hung up, perhaps after too many keys; name one with --key"
NO_FREE_SESSION = "Session open refused by peer"  # in ssh's words


class Dropped(TargetError):
    """The server hung up before it said hello, which is worth another try."""

    def __init__(self, route: Route) -> None:
        super().__init__(
            f"{route} hangs up without an SSH greeting. Check the port; or its sshd is overloaded, or bans us."
        )


def unreachable(route: Route, why: object) -> TargetError:
    return TargetError(
        f"Cannot reach {route.host} port {route.port}: {why}. "
        "Check the name and the port, and that sshd is running there."
    )


def unreachable_from(jump: Route, route: Route, why: object) -> TargetError:
    return TargetError(
        f"The jump host {jump.alias} cannot reach {route.host} port {route.port} ({why}). "
        "Check the address, and that the jump host allows forwarding."
    )


def proxy_failed(route: Route, complaint: str) -> TargetError:
    return TargetError(f"The ProxyCommand for {route.alias} failed: {complaint}. Check it in your ssh_config.")


def silent(route: Route) -> TargetError:
    return TargetError(
        f"{route} accepts the connection but does not speak SSH in time. Check the port, and its console."
    )


def revoked(route: Route, fingerprint: str, where: str) -> TargetError:
    return TargetError(
        f"The host key of {route.alias} ({fingerprint}) is revoked {where}. "
        "Triage will not connect. Ask whoever revoked it."
    )


def changed(route: Route, fingerprint: str, where: str) -> HostKeyChanged:
    return HostKeyChanged(
        f"The host key of {route.alias} has changed: it is now {fingerprint}, which is not the key "
        f"at {where}. Someone may be intercepting the connection, so Triage will not connect. "
        "If the machine was reinstalled, check the key at its console and remove that line."
    )


def unknown(route: Route, fingerprint: str, problems: Iterable[str] = ()) -> TargetError:
    start = f"The host key of {route.alias} is unknown ({fingerprint}), and "
    for setting in ("StrictHostKeyChecking", "BatchMode"):
        if route.requires(setting.lower()):
            return TargetError(f"{start}{setting} is on. {_sentences(problems)}Add the key to known_hosts.")
    return TargetError(
        f"{start}was not confirmed. {_sentences(problems)}"
        "Run Triage at a terminal to confirm it, or connect once with ssh so that it enters known_hosts."
    )


def refused(route: Route, tried: Iterable[str], problems: Iterable[str], methods: Iterable[str]) -> TargetError:
    offered = ", ".join(dict.fromkeys(filter(None, tried)))
    account = f"It did not accept {offered}. " if offered else ""
    return TargetError(
        f"The login as {route} was refused. {account}{_sentences(problems)}"
        f"The server takes: {', '.join(methods)}. Check --user and --key, or try `ssh -v {route.alias}`."
    )


def stalled(route: Route, last_words: str) -> TargetError:
    said = f" It last said: {last_words.rstrip('.')}." if last_words else ""
    return TargetError(
        f"The login as {route} did not finish in time.{said} "
        f"Check your agent, and what its sshd waits for, such as DNS or LDAP; `ssh -v {route.alias}` shows where."
    )


def lost(route: Route, cause: str = "") -> str:
    detail = f" ({cause.strip()})" if cause.strip() else ""
    return f"The connection to {route.alias} was lost{detail}. Check that it is up and reachable."


def _sentences(problems: Iterable[str]) -> str:
    return "".join(f"{problem[0].upper()}{problem[1:]}. " for problem in dict.fromkeys(problems))
