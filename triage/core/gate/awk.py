"""The part of awk that cannot write, run or open anything."""

import re

from triage.core.gate.verdict import Classification, Objection
from triage.core.regex import Regex

# Looked for in the raw text, so that no disagreement about where a string ends can hide them.
_REACHES_OUT = Regex(r"system\s*\(|getline|ENVIRON|ARG[VC]|SYMTAB|FUNCTAB|PROCINFO|extension\s*\(|\\\n")
_TOKEN = Regex(
    r"""(?P<space>[ \t]+) | (?P<string>"(?>(?:[^"\\\n]|\\.)*)") | (?P<name>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<number>[0-9.]+(?:[eE][0-9]+)?(?![A-Za-z_0-9.]))
      | (?P<symbol>\|\||\+\+|--|[-+*/%^!<>=~?:,;$&|(){}\[\]\n])""",
    re.VERBOSE,
)
# A slash inside brackets ends the pattern in some awks and not in others, so it is left out.
_REGEX = Regex(r"/(?>(?:\\.|\[\^?\]?(?>(?:\[:\w+:\]|\\[^\]/\n]|[^\]\[/\\\n])*)\]|[^/\\\[\n])*)/")
_BEFORE_A_PATTERN = {"print", "printf", "return", "else", "do"}
_UNCLEAR_BEFORE_SLASH = {"++", "--", "$", "length", "in", "case", "exit", "next", "header", "pattern"}


def check_awk(program: str) -> None:
    if found := _REACHES_OUT.search(program):
        raise Objection(found[0], "lets awk run a command, open a file or read the environment")
    position = 0
    previous, ends_value = "", False
    open_brackets: list[str] = []  # the token before each open parenthesis
    print_depth: int | None = None
    while position < len(program):
        token = _TOKEN.match(program, position)
        if token is None:
            raise Objection(program[position:][:20], "is outside the part of awk that reads may use")
        text, position = token[0], token.end()
        if token.lastgroup == "space":
            continue
        if text == "/" and previous in _UNCLEAR_BEFORE_SLASH:
            raise Objection(program[token.start() :][:20], "could be a division or a pattern; add parentheses")
        if text == "/" and not ends_value:
            if not (regex := _REGEX.match(program, token.start())):
                raise Objection(program[token.start() :][:20], "is a pattern that awks read differently")
            text, position = "pattern", regex.end()
        elif text == "/" and program.startswith("=", position) and '"' in program[position:]:
            raise Objection("/=", "could be a division or a pattern; write x = x / y")
        elif text == "|" or (text == ">" and print_depth is not None and len(open_brackets) <= print_depth):
            raise Objection(text, "sends awk's output to a file or a command", Classification.WRITE)
        elif text in ("print", "printf"):
            print_depth = len(open_brackets)
        elif text in (";", "}"):
            print_depth = None
        elif text == "(":
            open_brackets.append(previous)
        elif text == ")" and open_brackets and open_brackets.pop() in ("if", "while", "for", "switch"):
            text = "header"
        ends_value = text in (")", "]") or (token.lastgroup != "symbol" and text not in _BEFORE_A_PATTERN)
        previous = text
