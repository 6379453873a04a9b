"""A view as a model sees it. What it shows is journaled as a read, so that it can be quoted."""

from triage.checks.engine.look import look
from triage.checks.views.asking import moment_there, view_named
from triage.core.errors import Refused, UsageError
from triage.core.events import Read
from triage.remediation.workbench import Workbench

VIEW_CAP = 32 * 1024  # characters
_PREFIX = "view "


def show_view(bench: Workbench, name: str, subject: str = "", since: str = "", cap: int = VIEW_CAP) -> Read:
    if not bench.platform.has_views:
        raise Refused("Views need a running Linux with a shell. Use run_read_command.")
    reader = bench.reader
    try:
        view = view_named(name)
        sight = look(reader, view, subject.strip(), moment_there(reader, since.strip() or None))
    except UsageError as error:
        raise Refused(str(error)) from error
    text = reader.redactor.redact("\n".join(sight.lines))
    gaps = (f"Not {'checked' if gap.applicable else 'applicable'}: {gap.check}: {gap.reason}" for gap in sight.gaps)
    read = Read(
        command=_PREFIX + view.name,
        ran=view.name,
        source="view",
        purpose=reader.redactor.redact(subject.strip()),
        stdout=text if len(text) <= cap else text[:cap].rpartition("\n")[0],
        cut=len(text) > cap,
        exit_code=0,
        note=reader.redactor.redact("\n".join(gaps)),
    )
    reader.session.record(read)
    return read


def view_in(command: str) -> str | None:
    """The name of the view that a piece of evidence quotes, if it quotes one."""
    return command.removeprefix(_PREFIX) if command.startswith(_PREFIX) else None


def describe_view(read: Read) -> str:
    lines = [f"`{read.command}` shows:\n{read.stdout}" if read.stdout else f"`{read.command}` shows nothing."]
    if read.cut:
        lines.append("The rest was cut. Narrow it with `subject` or `since`.")
    return "\n".join(filter(None, [*lines, read.note]))
