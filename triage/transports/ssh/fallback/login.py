"""Proves who we are to an SSH server: keys first, then whatever it asks a person for."""

from collections.abc import Callable

import paramiko

from triage.core.text import one_line
from triage.core.transport import Prompts
from triage.transports.ssh import failures
from triage.transports.ssh.fallback.keys import Keyring
from triage.transports.ssh.fallback.options import forbidden_methods
from triage.transports.ssh.route import Route


class Credentials:
    """Lives only in memory, and only as long as the transport."""

    def __init__(self, prompts: Prompts) -> None:
        self.prompts = prompts
        self._keyring = Keyring(prompts)
        self._passwords: dict[str, str] = {}

    def log_in(self, connection: paramiko.Transport, route: Route) -> None:
        tried: list[str] = []
        problems: list[str] = []
        wanted = ["publickey", "keyboard-interactive", "password"]
        forbidden = forbidden_methods(route)

        def attempt(name: str, method: Callable[..., list[str]], *arguments: object) -> None:
            nonlocal wanted
            try:
                wanted = method(route.user, *arguments) or wanted
            except paramiko.BadAuthenticationType as refusal:
                wanted = list(refusal.allowed_types)
            except (paramiko.SSHException, EOFError, OSError, ValueError):
                tried.append(name)

        def going_on(method: str) -> bool:
            return method in set(wanted) - forbidden and connection.is_active() and not connection.is_authenticated()

        def offer_keys() -> None:
            for name, key in self._keyring.keys(route, problems):
                attempt(name, connection.auth_publickey, key)
                if not going_on("publickey"):
                    break

        if going_on("publickey"):
            offer_keys()
        key_comes_later = "publickey" not in wanted
        if not tried and len(wanted) == 3 and going_on("password"):
            attempt("", connection.auth_none)  # to learn what the server takes, before asking a person for it
        if going_on("keyboard-interactive"):
            attempt(
                "its questions", connection.auth_interactive, lambda *asked: self._answers(route, asked[2], problems)
            )
        if going_on("password") and (password := self._password(route, problems)):
            attempt("the password", connection.auth_password, password, None, False)
        if key_comes_later and going_on("publickey"):
            offer_keys()
        if connection.is_authenticated():
            return
        self._passwords.pop(str(route), None)
        if not connection.is_active():
            problems.append(failures.TOO_MANY_KEYS)
        problems += [f"your ssh_config forbids {method}" for method in wanted if method in forbidden]
        raise failures.refused(route, tried, problems, wanted)

    def _password(self, route: Route, problems: list[str]) -> str:
        password = self._passwords.get(str(route)) or self.prompts.secret(f"Password for {route}")
        if password is None:
            problems.append(failures.ONLY_AT_A_TERMINAL)
        self._passwords[str(route)] = password or ""
        return password or ""

    def _answers(self, route: Route, questions: list[tuple[str, bool]], problems: list[str]) -> list[str]:
        return [
            self._password(route, problems)
            if question.strip().lower() == "password:"
            else self.prompts.secret(f"{route.alias} asks: {one_line(question.strip(': '), 200)}") or ""
            for question, _echo in questions
        ]
