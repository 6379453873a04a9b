"""Amending a waiting proposal at the approval prompt."""

from triage.app import amendment, own_change
from triage.app.driver import Driver
from triage.cli.editor import Editor
from triage.cli.terminal import Terminal
from triage.core.change import Remediation, RewriteStep
from triage.core.errors import Conflict, JournalError, TriageError
from triage.core.state import Progress
from triage.remediation.own import as_proposed


def keys_for(remediation: Remediation) -> dict[str, str]:
    """The answers that amend it, each with what it does."""
    if not remediation.can_be_amended:
        return {}
    if any(isinstance(step, RewriteStep) for step in remediation.steps):
        return {"e": "edits the file again", "c": "amends the commands"}
    return {"e": "amends it in your editor"}


class Amending:
    """Remembers a document that was refused, so that the next try starts from it."""

    def __init__(self, terminal: Terminal, driver: Driver, progress: Progress, by: str) -> None:
        self._terminal, self._driver, self._progress, self._by = terminal, driver, progress, by
        self._proposal = as_proposed(progress.remediation)
        self._document = amendment.as_document(self._proposal)

    def attempt(self, key: str) -> bool:
        """Returns whether another proposal now waits in its place."""
        proposal, screen = self._proposal, self._terminal.screen
        file = next((step for step in proposal.steps if isinstance(step, RewriteStep)), None)
        try:
            editor = Editor(self._terminal)
            if file and key == "e":
                amended = own_change.with_file_edited(self._driver, proposal, file, editor)
            else:
                self._document = editor("proposal.toml", self._document)
                amended = amendment.amended(proposal, self._document)
            if amended == proposal:
                screen.say("It is unchanged.")
                return False
            own_change.amend(self._driver, self._progress, amended, self._by)
        except (Conflict, JournalError):
            raise
        except TriageError as error:
            screen.idle()
            screen.say((f"Not amended. {error}", "yellow"), f" The proposal stands as shown; {key} tries again.")
            return False
        return True
