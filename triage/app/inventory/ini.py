"""An inventory in INI."""

import ast
import re
import shlex
import warnings
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress

from triage.app.inventory.own_variables import Slip, Variables, assign, first_word, is_ours
from triage.app.inventory.parsed import Group, Parsed

_SECTION = re.compile(r"\[\s*([^\s:\]]+)(?::(\w+))?\s*\]\s*(?:[#;].*)?")
_QUOTED = re.compile(r"""(["'])(.*)\1(?:\s+#.*)?""")


def parse_ini(text: str, parsed: Parsed, earlier_groups: Container[str]) -> None:
    group, kind, defined = "ungrouped", "hosts", {"all", "ungrouped"}
    parents_of: defaultdict[str, list[str]] = defaultdict(list)  # a child joins them only at its own section
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        try:
            if not line or line[0] in "#;":
                continue
            if section := _SECTION.fullmatch(line):
                group, kind = section[1], (section[2] or "hosts").lower()
                if kind not in ("hosts", "vars", "children"):
                    raise ValueError("a section is [name], [name:vars] or [name:children]")
                parsed.groups.setdefault(group, Group())
                if kind != "vars":
                    defined.add(group)
                    for parent in parents_of.pop(group, ()):
                        parsed.groups[parent].children[group] = None
            elif line[0] == "[" and (line[-1] == "]" or "]" not in line):
                raise ValueError("a section is [name], [name:vars] or [name:children], with no space in the name")
            elif kind == "vars":
                name, value = _assignment(line)
                assign(parsed.groups[group].variables, name, _group_value(value))
            elif kind == "children":
                child = _child(line)
                if child in parsed.groups or child in earlier_groups:
                    parsed.groups[group].children[child] = None
                else:
                    parents_of[child].append(group)
            else:
                _add_hosts(parsed, group, line)
        except ValueError as error:
            raise type(error)(f"as INI, line {number}: {error}") from None
    for name in parsed.groups:
        if name not in defined and name not in earlier_groups:  # a misspelt name would silently drop a limit
            raise ValueError(f"it has [{name}:vars], but no such group")
    for child, parents in parents_of.items():
        for parent in parents:
            parsed.groups[parent].children[child] = None


def _add_hosts(parsed: Parsed, group: str, line: str) -> None:
    pattern, *assignments = shlex.split(line, comments=True)
    if "=" in pattern:
        fault = f"`{first_word(pattern)}=...` is not a host; a group's variables go under [{group}:vars]"
        if any(is_ours(first_word(word)) for word in (pattern, *assignments)):
            raise Slip(fault)
        return parsed.warnings.append(fault)
    variables: Variables = {}
    for name, value in map(_assignment, assignments):
        assign(variables, name, _literal(value))
    parsed.add_hosts(group, pattern, variables)


def _child(line: str) -> str:
    child, *rest = re.sub(r"#.*|\s;.*", "", line).split()
    if rest or "=" in child:
        raise ValueError("a line of children names one group; its variables go under [name:vars]")
    return child


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError("a variable is written name=value")  # not quoted, since it may be part of a password
    return name.strip(), value.strip()


def _group_value(text: str) -> str | None:
    """Ansible would keep a comment after a bare word, and both quotes where they nest badly. Nobody means that."""
    if (value := _literal(text)) != text:
        return value
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted else _literal(re.sub(r"\s#.*", "", text).strip())


def _literal(text: str) -> str | None:
    """Ansible reads a value as Python if it can. Only strings and None then differ from their own text."""
    if text.startswith(("'", '"')) and len(text) < 10_000:
        with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            quoted = ast.parse(text, mode="eval").body
            if isinstance(quoted, ast.Constant):
                return str(quoted.value)
    return None if text == "None" else text
