"""From the text of an inventory to its groups, hosts and variables. A ValueError says what is wrong."""

import math
import re
import shlex
import string
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import yaml

from triage.app.inventory.variables import check_ours, is_ours

MAX_HOSTS = 100_000
_RANGE = re.compile(r"\[(\d{0,9}|[a-zA-Z]):(\d{1,9}|[a-zA-Z])(?::([1-9]\d{0,8}))?\]")
_SECTION = re.compile(r"\[\s*([^\s:\]]+)(?::(\w+))?\s*\]\s*(?:[#;].*)?")
_WITH_PORT = re.compile(r"\[([0-9a-fA-F:]+)\]:(\d+)|((?:[^:\[]|\[[^\]]*\])+):(\d+)")
Variables = dict[str, Any]


@dataclass
class Group:
    hosts: dict[str, None] = field(default_factory=dict)
    children: dict[str, None] = field(default_factory=dict)
    variables: Variables = field(default_factory=dict)


class Parsed:
    def __init__(self) -> None:
        self.groups: defaultdict[str, Group] = defaultdict(Group)
        self.hosts: dict[str, Variables] = {}

    def add_hosts(self, group: str, pattern: str, variables: Variables) -> None:
        if found := _WITH_PORT.fullmatch(pattern):
            pattern, variables = found[1] or found[3], {"ansible_port": found[2] or found[4]} | variables
        for name in _expanded(pattern, MAX_HOSTS - len(self.hosts)):
            self.hosts.setdefault(name, {}).update(variables)
            self.groups[group].hosts[name] = None


def _expanded(pattern: str, room: int) -> list[str]:
    first, *pieces = _RANGE.split(pattern)
    choices = [[first]]
    for start, end, step, following in zip(*[iter(pieces)] * 4, strict=True):
        if start.isalpha() and end.isalpha():
            letters = string.ascii_letters
            values = list(letters[letters.index(start) : letters.index(end) + 1 : int(step or 1)])
        else:
            numbers = range(int(start or 0), int(end) + 1, int(step or 1))[: room + 1]
            values = [str(number).zfill(len(start)) for number in numbers]
        choices += [values, [following]]
        if not 0 < math.prod(map(len, choices)) <= room:
            raise ValueError(f"`{pattern}` is an empty range, or takes it past the limit of {MAX_HOSTS:,} hosts")
    return ["".join(parts) for parts in product(*choices)]


def parse_ini(text: str) -> Parsed:
    parsed, group, kind, defined = Parsed(), "ungrouped", "hosts", {"all", "ungrouped"}
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        try:
            if not line or line[0] in "#;":
                continue
            if section := _SECTION.fullmatch(line):
                group, kind = section[1], (section[2] or "hosts").lower()
                parsed.groups.setdefault(group, Group())
                defined |= {group} if kind != "vars" else set()
                if kind not in ("hosts", "vars", "children"):
                    raise ValueError("a section is [name], [name:vars] or [name:children]")
            elif kind == "vars":
                name, value = _assignment(line)
                value = re.sub(r"""^(["'])(.*)\1(\s+#.*)?$|\s+#.*""", r"\2", value)
                _assign(parsed.groups[group].variables, name, value)
            elif kind == "children":
                child, *rest = re.sub(r"\s[#;].*", "", line).split()
                if rest or "=" in child:
                    raise ValueError("a line of children names one group; its variables go under [name:vars]")
                parsed.groups[group].children[child] = None
            else:
                pattern, *assignments = shlex.split(line, comments=True)
                variables: Variables = {}
                for assignment in assignments:
                    _assign(variables, *_assignment(assignment))
                parsed.add_hosts(group, pattern, variables)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if stray := parsed.groups.keys() - defined:  # a misspelt name would silently drop a limit
        raise ValueError(f"it has [{min(stray)}:vars], but no such group")
    return parsed


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError("a variable is written name=value")  # not quoted, since it may be part of a password
    return name.strip().lower(), value.strip()


def _assign(variables: Variables, name: str, value: Any) -> None:
    if is_ours(name):
        check_ours(name, value)
        if variables.get(name, value) != value:
            raise ValueError(f"{name} is given twice, with different values")
    elif name == "vars" and isinstance(value, dict) and any(is_ours(it.lower()) for it in value):
        raise ValueError("a host's variables stand directly under its name, with no `vars`")
    variables[name] = value


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML lets the last of a repeated key win, which would silently drop whatever the first one limits."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1}: the key `{key.value}` is repeated")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_yaml(text: str) -> Variables:
    """Every value is text, so that `no`, `022` and a tag such as !vault stay as they were written."""
    try:
        return _mapping(yaml.load(text, _Loader), "the top level")
    except yaml.MarkedYAMLError as error:
        raise ValueError(
            f"line {error.problem_mark.line + 1 if error.problem_mark else '?'}: {error.problem}"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError("it holds a character that YAML does not allow") from error


def parse_yaml(text: str) -> Parsed:
    parsed, seen = Parsed(), set()
    waiting = list(load_yaml(text).items())
    for name, body in waiting:
        if (name, id(body)) in seen:  # an alias can repeat a group any number of times
            continue
        seen.add((name, id(body)))
        group, parts = parsed.groups[name], _mapping(body, f"the group {name}")
        if unknown := parts.keys() - {"hosts", "vars", "children"}:
            raise ValueError(f"the group {name} may hold hosts, vars and children, but not `{min(unknown)}`")
        group.variables |= lower_names(_mapping(parts.get("vars"), f"vars of {name}"))
        for pattern, variables in _mapping(parts.get("hosts"), f"hosts of {name}").items():
            parsed.add_hosts(name, pattern, lower_names(_mapping(variables, f"the host {pattern}")))
        children = _mapping(parts.get("children"), f"children of {name}")
        group.children |= dict.fromkeys(children)
        waiting += children.items()
    return parsed


def lower_names(variables: Variables) -> Variables:
    """With YAML's merge key, `<<`, resolved."""
    merged = variables.get("<<", [])
    resolved: Variables = {}
    for source in reversed(merged if isinstance(merged, list) else [merged]):
        resolved |= lower_names(_mapping(source, "`<<`"))
    own: Variables = {}
    for name, value in variables.items():
        _assign(own, name.lower(), value)
    return resolved | own


def _mapping(value: Any, what: str) -> Variables:
    if value in (None, "", "null", "~"):
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a mapping, with a colon after each name")
    return value
