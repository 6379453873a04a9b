"""`triage token`: create, list and revoke."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from triage.cli import options as o

if TYPE_CHECKING:
    from triage.core.tokens import Tokens

app = typer.Typer(name="token", help="Create, list or revoke the service's tokens.", no_args_is_help=True)


@app.command("create")
def token_create(name: str, role: o.Role) -> None:
    """Print a new token. It cannot be shown again."""
    from triage.core.tokens import Role

    print(_tokens().create(name, Role(role)))


@app.command("list")
def token_list(as_json: o.Json = False) -> None:
    """List the tokens' names and roles."""
    from triage.cli.screen import Part, print_json
    from triage.cli.views.listing import show_listing

    holders = _tokens().holders()
    if as_json:
        return print_json(list(map(asdict, holders)))
    rows: list[list[Part]] = [[holder.name, holder.role, holder.created_at] for holder in holders]
    show_listing("NAME ROLE CREATED", rows, "No tokens yet. Make one: triage token create NAME --role approver")


@app.command("revoke")
def token_revoke(name: str) -> None:
    """End a token at once."""
    from triage.cli.screen import Screen

    _tokens().revoke(name)
    Screen().say(f"The token {name} no longer works.")


def _tokens() -> "Tokens":
    from triage.app.operations import App
    from triage.app.settings import load_settings
    from triage.core.tokens import Tokens

    return Tokens(App(load_settings()).journal)
