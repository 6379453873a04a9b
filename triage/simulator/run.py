"""What a simulated program is given, and what it leaves behind."""

import re
from dataclasses import dataclass


@dataclass
class Run:
    """One run of a program."""

    name: str
    arguments: list[str]
    stdin: str = ""
    stdout: str = ""
    stderr: str = ""
    status: int = 0

    def print(self, *lines: str) -> None:
        self.stdout += "".join(f"{line}\n" for line in lines)

    def fail(self, message: str, status: int = 1) -> None:
        self.stderr += f"{self.name}: {message}\n"
        self.status = status

    def parse(self, valued: str = "") -> tuple[dict[str, list[str]], list[str]]:
        """Options and operands. `valued` lists the options that take a value; any other is taken for a flag."""
        options: dict[str, list[str]] = {}
        operands: list[str] = []
        words = iter(self.arguments)
        for word in words:
            if word == "--":
                operands += words
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                options.setdefault(name, []).append(next(words, "") if not equals and name in valued.split() else value)
            elif re.fullmatch(r"-\d+", word):
                options["-n"] = [word[1:]]
            elif word.startswith("-") and word != "-":
                for position, letter in enumerate(word[1:], start=2):
                    if f"-{letter}" in valued.split():
                        options.setdefault(f"-{letter}", []).append(word[position:] or next(words, ""))
                        break
                    options[f"-{letter}"] = [""]
            else:
                operands.append(word)
        return options, operands
