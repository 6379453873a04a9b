"""Puts an inventory together: which groups each host is in, and whose variables win."""

import re
import shlex
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from triage.app.inventory.connection import faulty_host, host_from
from triage.app.inventory.hosts import Inventory
from triage.app.inventory.own_variables import LIMITS, Variables
from triage.app.inventory.parsed import Group, Parsed
from triage.app.inventory.sources import STANDARD_INPUT, VariablesFolder, name_of, read_sources
from triage.app.inventory.variables import HostVariables
from triage.core.errors import UsageError
from triage.core.files import full_path
from triage.core.text import some

MAX_DEPTH = 100


def load_inventory(path: Path) -> Inventory:
    """From a file, a folder, a pipe, or `-` for standard input."""
    path = path if path == STANDARD_INPUT else full_path(path)
    parsed = read_sources(path)
    depths_of = _groups_of_hosts(parsed, path)
    if not parsed.hosts:
        advice = "Give an Ansible inventory, or the JSON of `ansible-inventory --list`."
        raise UsageError(
            " ".join(
                [f"The inventory {name_of(path)} lists no host.", *(parsed.losses + parsed.warnings or [advice])[:3]]
            )
        )
    group_vars, host_vars = VariablesFolder(path, "group_vars", parsed), VariablesFolder(path, "host_vars", parsed)
    beside = {name: group_vars.read(name) for name in parsed.groups}
    _refuse_lost_limits(parsed, beside)
    priority = {name: _priority(group) for name, group in parsed.groups.items()}
    hosts, faults = {}, {}
    for name, own in parsed.hosts.items():
        # Ansible's precedence: deeper groups win, and any file in group_vars beats the inventory's own group variables.
        order = [
            group for *_, group in sorted((depth, priority[group], group) for group, depth in depths_of[name].items())
        ]
        port = {"ansible_port": parsed.ports[name]} if name in parsed.ports else {}
        layers = [*(parsed.groups[group].variables for group in order), *map(beside.__getitem__, order)]
        variables = HostVariables(name, [*layers, port, *own, host_vars.read(name)])
        try:
            if fault := host_vars.faults.get(name) or next(filter(None, map(group_vars.faults.get, order)), ""):
                raise ValueError(fault)
            hosts[name] = host_from(name, variables)
        except ValueError as error:
            hosts[name], faults[name] = faulty_host(name, str(error)), str(error)
    if len(faults) == len(hosts):
        name, fault = next(iter(faults.items()))
        raise UsageError(f"The inventory {name_of(path)} is faulty at the host {name}: {fault}.")
    warnings = [*parsed.losses, *parsed.warnings]
    if (vaults := group_vars.vaults + host_vars.vaults) and not parsed.is_listing:
        warnings.append(
            f"Triage opens no vault, so it does not see what is set in {some(list(map(str, vaults)))}. If the login "
            f"depends on that, give --inventory <(ansible-inventory -i {shlex.quote(str(path))} --list)"
        )
    members = {name: Group(group.hosts, group.children) for name, group in parsed.groups.items()}  # no secret is kept
    return Inventory(hosts, members, list(dict.fromkeys(warnings)))


def _refuse_lost_limits(parsed: Parsed, beside: dict[str, Variables]) -> None:
    """A host that has dropped out of a group would escape that group's limits."""
    for name, group in parsed.groups.items() if parsed.losses else ():
        if name != "all" and (limits := (group.variables.keys() | beside[name].keys()) & set(LIMITS)):
            raise UsageError(
                f"{parsed.losses[0]} That could take a host out of the group {name}, which sets {min(limits)}, "
                "so Triage stops until it is corrected."
            )


def _priority(group: Group) -> int:
    given = str(group.variables.get("ansible_group_priority", 1))
    return int(given) if re.fullmatch(r"[+-]?[0-9]{1,9}", given) else 1


def _groups_of_hosts(parsed: Parsed, path: Path) -> dict[str, dict[str, int]]:
    """For each host, its groups with their depths. It also settles who is in `ungrouped`."""
    lineages = _lineages(parsed, path)
    groups_of: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, group in parsed.groups.items():
        for host in group.hosts if name not in ("all", "ungrouped") else ():
            groups_of[host] |= lineages[name]
    ungrouped = parsed.groups["ungrouped"]
    ungrouped.hosts = {host: None for host in (*ungrouped.hosts, *parsed.hosts) if host not in groups_of}
    return groups_of | dict.fromkeys(ungrouped.hosts, lineages["ungrouped"])


def _lineages(parsed: Parsed, path: Path) -> dict[str, dict[str, int]]:
    """For each group, itself and those above it, each with its depth. `all` adopts those with no parent."""
    parents: defaultdict[str, list[str]] = defaultdict(list, all=[])
    for name, group in list(parsed.groups.items()):
        for child in group.children:
            parsed.groups.setdefault(child, Group())
            parents[child].append(name)
    for name in parsed.groups:
        if name not in parents:
            parents[name].append("all")
            parsed.groups["all"].children[name] = None
    lineages: dict[str, dict[str, int]] = {}
    try:
        for name in TopologicalSorter(parents).static_order():
            above = {group: depth for parent in parents[name] for group, depth in lineages[parent].items()}
            lineages[name] = above | {name: 1 + max(above.values(), default=-1)}
            if lineages[name][name] > MAX_DEPTH:
                raise UsageError(
                    f"The inventory {name_of(path)} nests groups past the limit of {MAX_DEPTH}. Flatten it."
                )
    except CycleError as error:
        raise UsageError(
            f"In the inventory {name_of(path)}, the group {error.args[1][0]} holds itself. Correct that."
        ) from error
    return lineages
