"""Which hosts an inventory holds, how each is reached, and what each allows."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TypeVar

from triage.app.inventory.parsing import Parsed, Variables, load_yaml, lower_names, parse_ini, parse_yaml
from triage.core.errors import UsageError
from triage.core.files import full_path
from triage.core.models import Capability, MockTarget, SshTarget, Target

T = TypeVar("T")
MAX_BYTES = 20_000_000
_YAML = re.compile(r"^(---|\{|[\w.-]+:\s*(&\S+\s*)?(#.*)?$)", re.MULTILINE)
_SUFFIXES = ("", ".yml", ".yaml", ".json")
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


@dataclass(frozen=True)
class Host:
    target: Target
    capability: Capability = Capability.EXECUTE_RO  # the most that it allows
    rules_only: bool = False
    obstacle: str = ""  # why Triage cannot reach it, although Ansible may

    def with_defaults(
        self, *, user: str | None, port: int | None, key: str | None, ssh_config: str | None, sudo: bool | None
    ) -> "Host":
        """SSH options from the command line. As in Ansible, the inventory's own win, but for sudo."""
        if not isinstance(own := self.target, SshTarget):
            return self
        login = {
            "user": own.user or user or None,
            "port": own.port or port,
            "key": own.key or key,
            "ssh_config": own.ssh_config or ssh_config,
            "sudo": own.sudo if sudo is None else sudo,
        }
        return replace(self, target=own.model_copy(update=login))


@dataclass(frozen=True)
class Inventory:
    hosts: dict[str, Host] = field(default_factory=dict)
    groups: dict[str, set[str]] = field(default_factory=dict)

    def find(self, name: str) -> Host | None:
        """By its name in any letter case; else by its address or short name, if that is unique."""
        if name in self.hosts:
            return self.hosts[name]
        for spelling in (str.lower, lambda it: re.sub(r"\.[a-z].*", "", it.lower())):
            matches = [it for it in self.hosts.values() if spelling(name) in map(spelling, _names_of(it))]
            if len(matches) == 1 and (spelling is str.lower or "." not in name or "." not in matches[0].target.name):
                return matches[0]
        return None

    def limited(self, limit: str) -> list[Host]:
        """As Ansible's --limit: names, groups, globs and ~expressions, with & to intersect and ! to leave out."""
        patterns = [it.strip() for it in limit.split("," if "," in limit else ":") if it.strip()]
        plain = [self._matching(it) for it in patterns if it[0] not in "&!"]
        chosen = set().union(*plain) if plain else set(self.hosts)
        for pattern in patterns:
            if pattern[0] in "&!":
                named = self._matching(pattern[1:])
                chosen = chosen & named if pattern[0] == "&" else chosen - named
        return [host for name, host in self.hosts.items() if name in chosen]

    def _matching(self, pattern: str) -> set[str]:
        def fits(name: str) -> object:
            return (
                re.match(pattern[1:], name) if pattern.startswith("~") else fnmatchcase(name.lower(), pattern.lower())
            )

        try:
            groups = [hosts for name, hosts in self.groups.items() if fits(name)]
            named = set(filter(fits, self.hosts))
        except re.error as error:
            raise UsageError(f"`{pattern}` is not a regular expression: {error}. Correct --limit.") from error
        if not (named or groups):
            raise UsageError(f"No host or group of the inventory matches `{pattern}`. Correct --limit.")
        return named.union(*groups)


def _names_of(host: Host) -> tuple[str, ...]:
    return (host.target.name, *([host.target.host] if isinstance(host.target, SshTarget) else []))


def load_inventory(path: Path) -> Inventory:
    parsed = _read(path, lambda text: parse_yaml(text) if _YAML.search(text) else parse_ini(text))
    lineages = _lineages(parsed, path)
    groups_of: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, group in parsed.groups.items():
        for host in group.hosts if name not in ("all", "ungrouped") else ():
            groups_of[host] |= lineages[name]
    beside = {name: _beside(path, "group_vars", name) for name in ("all", "ungrouped", *lineages)}
    priority = {name: _priority(parsed.groups[name].variables) for name in beside}
    inventory = Inventory()
    for name, own in parsed.hosts.items():
        # Ansible's precedence: deeper groups win, and any file in group_vars beats the inventory's own group variables.
        depths = (groups_of[name] or {"ungrouped": 1}) | {"all": 0}
        order = sorted(depths, key=lambda it: (depths[it], priority[it], it))
        layers = [*(parsed.groups[it].variables for it in order), *map(beside.__getitem__, order)]
        variables = {key: value for layer in layers for key, value in layer.items()}
        for group_name in order:
            inventory.groups.setdefault(group_name, set()).add(name)
        try:
            inventory.hosts[name] = _host(name, variables | own | _beside(path, "host_vars", name))
        except (ValueError, UsageError) as error:
            raise UsageError(f"The inventory {path} is faulty at the host {name}: {error}") from error
    if not inventory.hosts:
        raise UsageError(f"The inventory {path} lists no host. Give a static Ansible inventory, in INI or YAML.")
    return inventory


def _priority(variables: Variables) -> int:
    given = str(variables.get("ansible_group_priority", 1))
    return int(given) if re.fullmatch(r"-?[0-9]{1,9}", given) else 1


def _lineages(parsed: Parsed, path: Path) -> dict[str, dict[str, int]]:
    """For each group, itself and those above it, each with its depth."""
    parents: dict[str, list[str]] = {name: [] for name in parsed.groups}
    for name, group in parsed.groups.items():
        for child in group.children:
            parents.setdefault(child, []).append(name)
    lineages: dict[str, dict[str, int]] = {}
    try:
        for name in TopologicalSorter(parents).static_order():
            above = {it: depth for parent in parents[name] for it, depth in lineages[parent].items()}
            lineages[name] = above | {name: 0 if name == "all" else 1 + max(above.values(), default=0)}
    except CycleError as error:
        raise UsageError(
            f"In the inventory {path}, the group {error.args[1][0]} holds itself. Correct that."
        ) from error
    return lineages


def _beside(inventory: Path, folder: str, name: str) -> Variables:
    place = inventory.parent / folder
    if not place.is_dir():
        return {}
    files = [*(place / f"{name}{suffix}" for suffix in _SUFFIXES)]
    files += sorted(
        it for it in (place / name).rglob("*") if it.suffix in _SUFFIXES and it.name[0] != "." and it.name[-1] != "~"
    )
    read = (_read(it, _variables_file) for it in files if it.is_file())
    return {name: value for variables in read for name, value in variables.items()}


def _variables_file(text: str) -> Variables:
    return {} if text.startswith("$ANSIBLE_VAULT") else lower_names(load_yaml(text))


def _read(path: Path, parse: Callable[[str], T]) -> T:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is over the limit of 20 MB")
        return parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"{path} cannot be read as part of an inventory in UTF-8: {why}. Correct it.") from error


def _host(name: str, variables: Variables) -> Host:
    obstacles = []

    def get(*names: str, choices: tuple[str, ...] = ()) -> str:
        used = next((it for it in names if variables.get(it, "") not in ("", "null", "~")), "")
        value = str(variables.get(used, "")).strip()
        if "{{" in value or value.startswith("$ANSIBLE_VAULT"):
            obstacles.append(f"its {used} is a template or in a vault; write the value out")
        elif value and choices and value.lower() not in choices:
            raise ValueError(f"{used} is `{value}`, but must be one of {', '.join(choices)}.")
        else:
            return value.lower() if choices else value
        return ""

    capability = get("triage_capability").upper()
    rules_only = get("triage_brain").lower() == "rules"
    connection = get("ansible_connection").lower().rpartition(".")[2]
    if connection not in ("", "ssh", "smart", "paramiko", "paramiko_ssh"):
        obstacles.append(f"its ansible_connection is {connection}, and Triage needs ssh")
    address = SshTarget.at(get("ansible_host", "ansible_ssh_host") or name)
    port, key = get("ansible_port", "ansible_ssh_port"), get("ansible_ssh_private_key_file", "ansible_private_key_file")
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"ansible_port is `{port}`, but must be from 1 to 65535.")
    become = get("ansible_become", choices=(*_TRUE, *_FALSE))
    target: Target = SshTarget(
        host=address.host,
        label=name,
        user=get("ansible_user", "ansible_ssh_user") or address.user,
        port=int(port) if port else address.port,
        key=str(full_path(key)) if key else None,
        sudo=become in _TRUE if become else None,
        ssh_arguments=tuple(shlex.split(f"{get('ansible_ssh_common_args')} {get('ansible_ssh_extra_args')}")),
    )
    if scenario := get("triage_mock"):
        target = MockTarget(scenario=scenario.lower(), label=name)
    return Host(target, Capability(capability or Capability.EXECUTE_RO), rules_only, "; ".join(obstacles))
