"""Puts ssh's questions to the person, if there is one."""

import re
from collections.abc import Callable

from triage.core.text import one_line
from triage.core.transport import Prompts
from triage.transports.ssh import failures
from triage.transports.ssh.openssh.log import Log
from triage.transports.ssh.route import Route

_NEW_KEY = re.compile(r"The authenticity of host '(\S+) .*?\n(\S+) key fingerprint is:? (SHA256:[\w+/]+)", re.DOTALL)
_PASSPHRASE = re.compile(r"Enter passphrase for key '(.*)': ")
_FROM_A_SERVER = re.compile(r"^\(\S+@\S+\) ")
_PASSWORD = re.compile(r"(\S+)'s password: ")
_LONGEST_QUESTION = 1000  # a second factor's may hold a menu, or an address to visit


class Unanswered(Exception):
    """ssh would send an empty password in its place, and a server counts that against us."""


class Questions:
    """Those of one login. `remembered` outlasts it, and holds no one-time code."""

    def __init__(self, route: Route, prompts: Prompts, remembered: dict[str, str], warn: Callable[[str], None]) -> None:
        self.problems: list[str] = []  # which explain a refusal, should one come
        self.confirmed_key = False
        self._route, self._prompts, self._remembered, self._warn = route, prompts, remembered, warn
        self._used: list[str] = []
        self._instructions_shown = 0

    def answer(self, kind: str, text: str, log: Log) -> str | None:
        """None if it wants no answer."""
        if kind == "none":  # as to touch a hardware key
            self._warn(one_line(text, 200))
            return None
        if log.method == "keyboard-interactive":  # the server wrote these words, and may imitate any below
            return self._for_the_server(_FROM_A_SERVER.sub("", text).strip(": \n"), log.instructions)
        if new_key := _NEW_KEY.match(text):
            self.confirmed_key = self._prompts.trust(new_key[1], f"{new_key[2]} {new_key[3]}")
            return "yes" if self.confirmed_key else "no"
        if kind == "confirm" or "(yes/no" in text:
            self.problems.append(f"ssh asked `{one_line(text, 300)}`, which Triage declined; connect once with ssh")
            return "no"
        if key := _PASSPHRASE.fullmatch(text):
            passphrase = self._lasting(f"Passphrase for {key[1]}")
            self.problems.append(f"{key[1]} {failures.WRONG_PASSPHRASE if passphrase else failures.NEEDS_PASSPHRASE}")
            return passphrase or ""
        if account := _PASSWORD.fullmatch(text):  # before our own login has begun, an ssh in the ProxyCommand asks
            return self._needed(self._lasting(f"Password for {self._route if log.method else account[1]}"))
        typed = self._prompts.secret(question := one_line(text.strip(": \n"), _LONGEST_QUESTION))
        if _FROM_A_SERVER.match(text):  # a server on the way
            return self._needed(typed)
        if typed is None:  # as for a token's PIN; another key may still get in
            self.problems.append(f"ssh asked `{question}`, which can be answered only at a terminal")
        return typed or ""

    def forget(self) -> None:
        for prompt in self._used:
            self._remembered.pop(prompt, None)

    def _for_the_server(self, question: str, instructions: list[str]) -> str:
        new, self._instructions_shown = instructions[self._instructions_shown :], len(instructions)
        if question.lower() == "password":
            return self._needed(self._lasting(f"Password for {self._route}"))
        asked = one_line(" ".join([*new, question]), _LONGEST_QUESTION)
        return self._needed(self._prompts.secret(f"{self._route.alias} asks: {asked}"))

    def _lasting(self, prompt: str) -> str | None:
        if secret := self._remembered.get(prompt) or self._prompts.secret(prompt):
            self._remembered[prompt] = secret
            self._used.append(prompt)
        return secret

    def _needed(self, secret: str | None) -> str:
        if secret is None:
            self.problems.append(failures.ONLY_AT_A_TERMINAL)
            raise Unanswered
        return secret
