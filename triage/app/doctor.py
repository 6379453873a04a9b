"""`triage doctor`: tries each thing that a run depends on, and says how to mend what fails."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Literal

from triage.agent.model_traits import traits_of
from triage.agent.providers import NotSetUp
from triage.app.settings import config_file, load_settings
from triage.app.spend_limits import dollars
from triage.app.wiring import Surroundings, Wiring
from triage.checks.registry import plugins
from triage.core.errors import TriageError
from triage.core.gate import lexer
from triage.core.models import Identity, SshTarget, Target
from triage.core.transport import ReadRequest, Transport

Severity = Literal["ok", "note", "failed"]
Tell = Callable[[Severity, str], None]

_TOOLS = {
    "smartctl": "drive health is not checked; install smartmontools",
    "systemctl": "services are checked only through OpenRC, if at all",
    "journalctl": "a failed service cannot be followed to its cause",
    "ss": "the holder of a port cannot be named; install iproute2",
    "ps": "processes are not checked; install procps",
    "openssl": "certificates are not checked; install openssl",
    "curl": "web servers cannot be tried; install curl",
    "tar": "files cannot be backed up before a change; install tar",
    "sha256sum": "files can be neither edited nor backed up; install coreutils",
    "setsid": "the lock-out guard cannot be armed; install util-linux",
}


def examine(target: Target | None, surroundings: Surroundings, tell: Tell, *, call_model: bool = False) -> None:
    try:
        wiring = Wiring(load_settings(), surroundings)
    except TriageError as error:
        return tell("failed", str(error))
    tell("ok", f"Settings are valid ({config_file()}{'' if config_file().exists() else ' does not exist'}).")
    for check in (_journal, _catalog, _plugins, partial(_brain, call_model=call_model)):
        try:
            check(wiring, tell)
        except TriageError as error:
            tell("failed", str(error))
    if target:
        try:
            _host_settings(wiring, target, tell)
            _target(wiring, wiring.settings.for_host(target).completing(target), tell)
        except TriageError as error:
            tell("failed", str(error))


def _journal(wiring: Wiring, tell: Tell) -> None:
    home = wiring.settings.home
    wiring.open_journal(lambda text: tell("failed", text)).close()
    if not os.access(home, os.W_OK):
        tell("failed", f"{home} cannot be written. Check its owner, or TRIAGE_HOME.")
    elif home.stat().st_mode & 0o077:
        tell("note", f"Others can list {home}, which holds the journal and the backups. Run: chmod 700 {home}")
    else:
        tell("ok", f"The journal is in {'PostgreSQL, and its keys in ' * bool(wiring.settings.database_url)}{home}.")


def _catalog(wiring: Wiring, tell: Tell) -> None:
    tell("ok", f"The catalog allows {len(wiring.catalog.readers)} binaries.")
    if wiring.settings.runbooks:
        tell("ok", f"The model will be given these runbooks: {', '.join(wiring.runbooks) or 'none'}.")


def _plugins(_: Wiring, tell: Tell) -> None:
    for plugin in plugins():
        if plugin.trouble:
            tell("failed", f"The plug-in {plugin.label}: {plugin.trouble}")
        else:
            tell("ok", f"The plug-in {plugin.label} adds the check `{plugin.check.name}`.")


def _brain(wiring: Wiring, tell: Tell, *, call_model: bool) -> None:
    settings, provider = wiring.settings, wiring.provider
    if settings.brain == "rules":
        return tell("ok", "TRIAGE_BRAIN is `rules`, so no model is ever called.")
    try:
        destination = wiring.destination
    except NotSetUp as error:
        is_wanted = call_model or settings.brain == "claude" or provider.name != "anthropic"
        return tell("failed" if is_wanted else "note", f"Only the rules can run. {error}")
    tell("ok", f"Redacted output will go to {destination}.")
    if call_model or provider.is_local:
        wiring.claude.greet()
        tell("ok", f"{provider.speaker.capitalize()} answers.")
    else:
        tell("ok", "There are credentials for Claude. They were not tried; --call-model sends one short request.")
    _limits(wiring, tell)


def _limits(wiring: Wiring, tell: Tell) -> None:
    settings = wiring.settings
    if window := settings.context_tokens or traits_of(settings.model, local=wiring.provider.is_local).window:
        tell("ok", f"The conversation is fitted to a window of {window:,} tokens.")
    else:
        tell("note", "The model's window is not known until a request is refused. Set TRIAGE_CONTEXT_TOKENS.")
    wiring.spend_limits.of_fleet = settings.fleet_spend_limit
    wiring.spend_limits.require_price()
    for spender, limit in (("session", settings.spend_limit), ("fleet run", settings.fleet_spend_limit)):
        if limit is not None:
            tell("ok", f"A {spender} stops once it has cost {dollars(limit)}.")


def _host_settings(wiring: Wiring, target: Target, tell: Tell) -> None:
    if standing := wiring.settings.for_host(target).authorization:
        tell("ok", f"Sessions on {target.name} have this standing authorization: {wiring.redactor.redact(standing)}")
    if wiring.settings.keeps_from_models(target):
        tell("ok", f"[hosts] keeps the output of {target.name} from every model.")


def _target(wiring: Wiring, target: Target, tell: Tell) -> None:
    if not isinstance(target, SshTarget):
        with closing(wiring.transport(target)) as other:
            identity = other.connect()
            tell("ok", f"{target.name} answers as {identity.hostname}, to {identity.user}.")
            return _tools(other, wiring.settings.command_timeout, tell) if target.kind == "local" else None
    with closing(wiring.ssh(target)) as transport:
        transport.dialer.progress = lambda step: tell("ok", step)
        _rights(transport.connect(), target, tell)
        _tools(transport, wiring.settings.command_timeout, tell)


def _rights(identity: Identity, target: SshTarget, tell: Tell) -> None:
    tell("ok", f"A shell runs on {identity.hostname} as {identity.user}{', through sudo' if target.sudo else ''}.")
    if not identity.root:
        tell("note", "Drive health, the kernel log and other users' logs need root. Add --sudo to see them.")


def _tools(transport: Transport, timeout: float, tell: Tell) -> None:
    results = transport.run_reads([ReadRequest(lexer.parse(f"command -v {tool}"), timeout) for tool in _TOOLS])
    found = [tool for tool, result in zip(_TOOLS, results, strict=True) if result.exit_code == 0]
    tell("ok", f"Found there: {', '.join(found) or 'none of the usual tools'}.")
    for tool, loss in _TOOLS.items():
        if tool not in found:
            tell("note", f"No {tool}: {loss}.")
