"""An inventory that is a tree of values: YAML and its twins in JSON and TOML, or what `ansible-inventory` lists."""

from typing import Any

from triage.app.inventory.documents import as_mapping
from triage.app.inventory.own_variables import Shared, Slip, Variables, checked, first_word, holds_ours
from triage.app.inventory.parsed import Parsed

_PARTS = ("hosts", "vars", "children")
_FALSE = ("false", "no", "off", "0")  # which Ansible takes for no variables


class Dynamic(ValueError):
    """Only Ansible can list its hosts."""


def parse_tree(document: object, parsed: Parsed, *, may_be_listing: bool) -> None:
    groups = as_mapping(document, "the top level")
    if isinstance(groups.get("plugin"), str):
        raise Dynamic("it configures a plugin, which Triage does not run")
    if "_meta" in groups or (may_be_listing and any(map(_lists_hosts, groups.values()))):
        return _parse_listing(groups, parsed)
    reader = _TreeReader(parsed)
    for name, body in groups.items():
        reader.add_group(name, body)


class _TreeReader:
    def __init__(self, parsed: Parsed) -> None:
        self._parsed = parsed
        self._seen: set[tuple[str, int]] = set()
        self._checked: dict[int, Variables] = {}

    def add_group(self, name: str, body: object) -> None:
        if (name, id(body)) in self._seen:  # an alias can repeat a group any number of times
            return None
        self._seen.add((name, id(body)))
        if body and not isinstance(body, dict):
            return _skip(self._parsed, name, body, f"`{first_word(name)}` is not a group, as it holds no mapping")
        group = self._parsed.groups[name]
        is_for_aliases = isinstance(body, Shared) and body.is_used and not body.keys() & _PARTS
        for key, part in as_mapping(body, name).items():
            if key == "vars":
                group.variables |= self._variables(part, f"vars of {name}")
            elif key == "hosts":
                for pattern, variables in _members(part, f"hosts of {name}").items():
                    self._parsed.add_hosts(name, pattern, self._variables(variables, f"the host {first_word(pattern)}"))
            elif key == "children":
                names = dict.fromkeys(_names(part, f"children of {name}")) if isinstance(part, list) else part
                for child, inner in _members(names, f"children of {name}").items():
                    self.add_group(child, inner)
                    group.children[child] = None
            elif not is_for_aliases:
                _skip_key(self._parsed, name, key, part)

    def _variables(self, given: object, what: str) -> Variables:
        if isinstance(given, str) and given.lower() in _FALSE:
            return {}
        if id(given) not in self._checked:
            self._checked[id(given)] = checked(as_mapping(given, what))
        return self._checked[id(given)]


def _members(part: object, what: str) -> Variables:
    return {part: None} if part and isinstance(part, str) else as_mapping(part, what)


def _lists_hosts(body: object) -> bool:
    return isinstance(body.get("hosts") if isinstance(body, dict) else body, list)


def _parse_listing(groups: Variables, parsed: Parsed) -> None:
    """The names here are final, with no ranges or ports. A dynamic inventory's script prints the same form."""
    parsed.is_listing = True
    meta = as_mapping(groups.pop("_meta", None), "_meta")
    for name, body in groups.items():
        group = parsed.groups[name]
        for key, part in ({"hosts": body} if isinstance(body, list) else as_mapping(body, f"the group {name}")).items():
            if key == "vars":
                group.variables |= checked(as_mapping(part, f"vars of {name}"))
            elif key == "hosts":
                for host in _names(part, f"hosts of {name}"):
                    parsed.add_host(name, host)
            elif key == "children":
                group.children |= dict.fromkeys(_names(part, f"children of {name}"))
            else:
                _skip_key(parsed, name, key, part)
    for host, variables in as_mapping(meta.get("hostvars"), "hostvars").items():
        if host in parsed.hosts:
            parsed.hosts[host].append(checked(as_mapping(variables, f"the host {host}")))
        else:
            parsed.warnings.append(f"{host} is skipped, as no group lists it")


def _names(part: Any, what: str) -> list[str]:
    if not isinstance(part or [], list) or not all(name and isinstance(name, str) for name in part or ()):
        raise ValueError(f"{what} must be a list of names")
    return list(map(str, part or ()))


def _skip_key(parsed: Parsed, group: str, key: str, value: object) -> None:
    _skip(parsed, key, value, f"the group {group} may hold hosts, vars and children, but not `{first_word(key)}`")


def _skip(parsed: Parsed, key: str, value: object, fault: str) -> None:
    if holds_ours({key: value}):
        raise Slip(f"{fault}, and Triage's variables there would be lost")
    if not (isinstance(value, Shared) and value.is_used):
        parsed.warnings.append(f"{fault}, so that is skipped")
