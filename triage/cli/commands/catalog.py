"""`triage catalog`."""

from difflib import get_close_matches
from typing import Annotated

import typer

from triage.cli import options as o
from triage.core.errors import UsageError

app = typer.Typer()


@app.command()
def catalog(
    binary: Annotated[str | None, typer.Argument(help="Show only this one.")] = None, as_json: o.Json = False
) -> None:
    """Show what may run without approval."""
    from triage.app.settings import load_settings
    from triage.app.wiring import Surroundings, Wiring
    from triage.cli.screen import print_json
    from triage.cli.views.catalog import show_areas, show_entry
    from triage.core.gate.catalog import names_in

    whole = Wiring(load_settings(), Surroundings()).catalog
    if binary is None:
        return print_json(whole.model_dump(exclude_defaults=True)) if as_json else show_areas(whole)
    if (entry := whole.readers.get(binary)) is None:
        similar = "".join(
            f"Did you mean {name}? " for name in get_close_matches(binary.lower(), whole.readers, n=1, cutoff=0.8)
        )
        advice = next((f"{hint} " for names, hint in whole.instead.items() if binary in names_in(names)), similar)
        raise UsageError(
            f"`{binary}` is not in the catalog of reads. {advice}It can run only as a step of an approved "
            "remediation (propose_remediation), unless you add it through TRIAGE_CATALOG."
        )
    if as_json:
        print_json({"binaries": {binary: entry.model_dump(exclude_defaults=True)}})
    else:
        show_entry(binary, entry)
