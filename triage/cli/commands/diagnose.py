"""The commands under "Diagnose"."""

from pathlib import Path
from typing import Annotated

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def run(
    host: o.Host = None,
    mock: o.Mock = False,
    scenario: o.Scenario = None,
    local: o.Local = False,
    root: o.Root = None,
    relay: o.Relay = False,
    redfish: o.Redfish = None,
    fingerprint: o.Fingerprint = None,
    user: o.User = None,
    port: o.Port = None,
    key: o.Key = None,
    ssh_config: o.SshConfig = None,
    sudo: o.Sudo = False,
    authorization: o.Authorization = None,
    capability: o.Capability = None,
    dry_run: o.DryRun = False,
    symptom: o.Symptom = "",
    brain: o.Brain = None,
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
) -> None:
    """Diagnose a machine, and propose fixes."""
    from triage.cli import running, targets

    running.warn_of_danger(symptom)  # before any mistake in the options can stop it
    target = targets.target_from(locals())
    running.run(target, authorization, capability, dry_run, symptom, brain, fail_on, as_json)


@app.command()
def explain(
    file: Annotated[Path | None, typer.Argument(help="Saved output; by default, standard input.")] = None,
    command: Annotated[str, typer.Option(metavar="TEXT", help="The command that printed it.")] = "",
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
) -> None:
    """Judge saved or pasted output with the rules alone."""
    from triage.cli import judging

    judging.explain(file, command, fail_on, as_json)


@app.command()
def fleet(
    inventory: o.Inventory = None,
    limit: Annotated[str, typer.Option(metavar="PATTERN", help="Only these hosts or groups, as in Ansible.")] = "",
    parallel: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="How many hosts at once.")] = 32,
    user: o.User = None,
    port: o.Port = None,
    key: o.Key = None,
    ssh_config: o.SshConfig = None,
    sudo: o.Sudo = False,
    authorization: o.Authorization = None,
    capability: o.Capability = None,
    dry_run: o.DryRun = False,
    symptom: o.Symptom = "",
    brain: o.Brain = None,
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
) -> None:
    """Diagnose an inventory's hosts at once. It uses the rules unless --brain claude is given."""
    from triage.cli import targets
    from triage.cli.fleet import fleet as run_fleet
    from triage.core.models import Capability

    asked = {"capability": capability and Capability(capability), "dry_run": dry_run, "symptom": symptom}
    asked["brain"] = "claude" if brain == "claude" else "rules"
    run_fleet(inventory, limit, parallel, authorization, targets.ssh_defaults(locals()), fail_on, as_json, **asked)


@app.command()
def doctor(
    host: o.Host = None,
    mock: o.Mock = False,
    scenario: o.Scenario = None,
    local: o.Local = False,
    root: o.Root = None,
    relay: o.Relay = False,
    redfish: o.Redfish = None,
    fingerprint: o.Fingerprint = None,
    user: o.User = None,
    port: o.Port = None,
    key: o.Key = None,
    ssh_config: o.SshConfig = None,
    sudo: o.Sudo = False,
    authorization: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Check the settings, the credentials and the way to a host."""
    from triage.cli import judging, targets

    judging.doctor(targets.target_from(locals()) if host or mock or local or root or relay or redfish else None)
