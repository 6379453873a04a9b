"""The `triage` program: its help, and how an error becomes a message and an exit status."""

import atexit
import gc
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from triage import __version__
from triage.cli.commands import (
    accept,
    approve,
    backups,
    catalog,
    checks,
    classify,
    do,
    doctor,
    eval,
    explain,
    fix,
    fleet,
    journal,
    mcp,
    note,
    read,
    report,
    resume,
    rollback,
    run,
    serve,
    sessions,
    token,
    worker,
)
from triage.cli.exit_status import FAILED, WRONG_USAGE
from triage.core.errors import TriageError, UsageError


def _together(*commands: typer.Typer) -> typer.Typer:
    section = typer.Typer()
    for command in commands:
        section.add_typer(command)
    return section


_SECTIONS = {
    "Diagnose": _together(run.app, read.app, explain.app, fleet.app, checks.app, doctor.app),
    "Make a change of your own": _together(do.app),
    "Decide and undo": _together(approve.app, resume.app, fix.app, rollback.app, accept.app),
    "Look back": _together(sessions.app, report.app, note.app, backups.app, journal.app),
    "Check before you trust it": _together(catalog.app, classify.app, eval.app),
    "Serve a team or an agent": _together(serve.app, worker.app, mcp.app, token.app),
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, section in _SECTIONS.items():
            commands = typer.main.get_group(section).commands
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), it.get_short_help_str(90)) for name, it in commands.items()])


app = typer.Typer(
    cls=_InSections,
    help="Diagnose a sick Linux machine over SSH, and repair it with your approval.\n\n"
    "\b\nWith no key and no host:  triage run --mock --dry-run\n"
    "Then, only reading:       triage run HOST --authorization 'It is mine'",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _section in _SECTIONS.values():
    app.add_typer(_section)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"triage {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Start-up makes many objects and frees few. Collecting during it, and again at exit, would cost a fifth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leaves a session that resumes, as Ctrl-C does
    try:
        app(prog_name="triage")
    except TriageError as error:
        from triage.cli.screen import complain

        complain(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
