"""What ssh's log says of a login: how far it got, whose key it saw, and why it failed."""

import codecs
import re
from pathlib import Path

from triage.core.errors import TargetError
from triage.core.text import one_line
from triage.core.values import value_class
from triage.transports.ssh import failures
from triage.transports.ssh.route import Route

_METHODS = {"password": "the password", "keyboard-interactive": "its questions"}


@value_class
class Log:
    text: str

    def _all(self, pattern: str) -> list[str]:
        return re.findall(rf"^(?:debug1: )?{pattern}", self.text, re.MULTILINE)

    def _last(self, pattern: str) -> str:
        return ["", *self._all(pattern)][-1]

    @property
    def server(self) -> str:
        return one_line(self._last(r"Remote protocol version \S+, remote software version (.*)"), 100)

    @property
    def host_key(self) -> str:
        """Empty if there are two: a server can get lines of its own into the log, but cannot keep the true one out."""
        seen = set(self._all(r"Server host (?:key|certificate): \S+ (SHA256:[\w+/]+)"))
        return seen.pop() if len(seen) == 1 else ""

    @property
    def key_is_proved(self) -> bool:
        """ssh accepted it, and the server has shown that it holds it."""
        return bool(self.host_key and self._all("SSH2_MSG_NEWKEYS received"))

    @property
    def key_is_new(self) -> bool:
        return bool(self._all("Warning: Permanently added '"))

    @property
    def key_is_waived(self) -> bool:
        """Under NoHostAuthenticationForLocalhost. Only ssh knows whether the name led to this machine."""
        return bool(self._all("Forcing accepting of host key for loopback"))

    @property
    def instructions(self) -> list[str]:
        """What the server has said besides its questions, such as where to fetch a code."""
        since = self.text.rpartition("Next authentication method: keyboard-interactive")[2]
        return [line for line in since.splitlines() if line.strip() and not line.startswith("debug")]

    @property
    def method(self) -> str:
        return self._last(r"Next authentication method: (\S+)")

    @property
    def complaint(self) -> str:
        """Its last words that are not for debugging."""
        lines = [line for line in self.text.splitlines() if line.strip() and not line.startswith(("debug", "OpenSSH_"))]
        return one_line(" ".join(lines[-2:]), 400).rstrip(".")

    def failure(self, route: Route, jump: Route | None, errors: str, problems: list[str]) -> TargetError:
        """`errors` is what a proxy printed, and `problems` are what became of the questions."""
        if not self.server:
            return self._before_the_greeting(route, jump, "; ".join(problems) or one_line(errors.strip()[-300:]))
        if offer := self._last(r"Unable to negotiate with .*?: (.*)"):
            return TargetError(
                f"The SSH server of {route.alias} shares no algorithm with your ssh: {one_line(offer, 400)}. "
                "Upgrade it if it is old, or allow one of those for this host in your ssh_config."
            )
        if error := self._of_the_host_key(route, problems):
            return error
        if methods := self._last(r"Authentications that can continue: (\S+)"):
            return self._refusal(route, methods.split(","), problems)
        if not self.complaint:
            return failures.silent(route)
        return TargetError(f"ssh cannot log in as {route}: {self.complaint}. Try `ssh -v {route.alias}`.")

    def _before_the_greeting(self, route: Route, jump: Route | None, errors: str) -> TargetError:
        if jump and (errors or "exchange_identification" not in self.text):
            why = "refused" if errors else "no greeting in time, so one of the two is frozen or cut off"
            return failures.unreachable_from(jump, route, why)
        if route.option("proxycommand") and errors:
            return failures.proxy_failed(route, errors)
        if why := self._last(r"ssh: (?:connect to host \S+ port \d+|Could not resolve hostname \S+): (.*)"):
            return failures.unreachable(route, self._last("(bind .*)") or why)
        if self._all(r"\w+_exchange_identification: (?:Connection closed|read: Connection reset)"):
            return (
                failures.proxy_failed(route, "it exited") if route.option("proxycommand") else failures.Dropped(route)
            )
        if not self.complaint or "banner exchange" in self.text:
            return failures.silent(route)
        return TargetError(f"ssh cannot connect to {route}: {self.complaint}. Try `ssh -v {route.alias}`.")

    def _of_the_host_key(self, route: Route, problems: list[str]) -> TargetError | None:
        if file := self._last(r"Host key \S+ \S+ revoked by file (.*)"):
            return failures.revoked(route, self.host_key, f"in {file}")
        if "REVOKED HOST KEY DETECTED" in self.text:
            return failures.revoked(route, self.host_key, "in known_hosts")
        if self._all("Error checking host key .* in revoked keys file"):
            return TargetError(f"RevokedHostKeys cannot be used: {self.complaint}. Mend that file, or your ssh_config.")
        if "REMOTE HOST IDENTIFICATION HAS CHANGED" in self.text:
            return failures.changed(route, self.host_key, self._last(r"Offending \S+ key in (.*)") or "known_hosts")
        if self._all("Host key verification failed"):
            certificate = [f"its certificate is invalid: {why}" for why in self._all("Certificate invalid: (.*)")]
            marked = [f"{file} {fault}" for file in route.known_hosts_files if (fault := _saved_on_windows(file))]
            return failures.unknown(route, self.host_key, [*problems, *certificate, *marked])
        return None

    def _refusal(self, route: Route, methods: list[str], problems: list[str]) -> TargetError:
        keys = self._all(r"Offering public key: (.*?) \S+ SHA256:")
        accepted = self._all(r"Authenticated using \"(\S+)\" with partial success")
        asked = [] if failures.ONLY_AT_A_TERMINAL in problems else self._all(r"Next authentication method: (\S+)")
        tried = [key for key in keys if key not in self._all(r"Server accepts key: (.*?) \S+ SHA256:")]
        tried += [_METHODS.get(method, "") for method in asked if method not in accepted]
        if "publickey" in accepted:
            problems = [problem for problem in problems if not problem.endswith(failures.WRONG_PASSPHRASE)]
        unusable = [
            f"{path} {_why_unusable(path, why)}"
            for path, why in re.findall(r'^Load key "(.*)": (.*)', self.text, re.MULTILINE)
        ]
        unusable += self._all(r"sign_and_send_pubkey: (signing failed .*)")
        if "Too many authentication failures" in self.text:
            unusable.append(failures.TOO_MANY_KEYS)
        elif self._all("(?:Connection closed|Connection reset|Received disconnect)"):
            unusable.append(self.complaint)
        if not keys:
            unusable += [f"the key {path} is missing" for path in self._all("no such identity: (.*): ")]
        if "gssapi-with-mic" in asked:
            unusable.append("Kerberos did not get in; check your ticket with klist")
        if route.requires("batchmode") and _METHODS.keys() & methods:
            unusable.append("your ssh_config has BatchMode yes, so nothing is asked")
        if route.forbids("pubkeyauthentication"):
            unusable.append("your ssh_config has PubkeyAuthentication no")
        return failures.refused(route, tried, [*problems, *unusable], methods)


def _why_unusable(key: str, reason: str) -> str:
    if reason == "bad permissions":
        return "can be read by others, so ssh ignores it; run chmod 600 on it"
    return _saved_on_windows(key, line_ends=True) or f"cannot be used: {reason}"


def _saved_on_windows(path: str, *, line_ends: bool = False) -> str:
    try:
        with Path(path).open("rb") as file:
            first = file.readline(1000)
    except OSError:
        return ""
    if first.startswith(codecs.BOM_UTF8):
        return "begins with a byte-order mark, which ssh does not skip; save it without"
    return "has CRLF line ends; save it with LF" if line_ends and first.endswith(b"\r\n") else ""
