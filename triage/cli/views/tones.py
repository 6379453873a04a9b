"""How the lines of an approval card look at a terminal."""

from triage.app.card import Line

_STYLES = {
    "strong": "bold",
    "quiet": "dim",
    "added": "green",
    "removed": "red",
    "hunk": "cyan",
    "warning": "bold yellow",
    "alarm": "bold red",
    "danger": "bold white on red",
}


def styled(line: Line) -> tuple[str, str]:
    return line.text, _STYLES.get(line.tone, "")
