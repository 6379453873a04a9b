"""Amending a waiting proposal at the approval prompt."""

from triage.app import amendment, own_change
from triage.app.driver import Driver
from triage.cli.editor import Editor
from triage.cli.terminal import Terminal
from triage.core.change import Remediation, RewriteStep
from triage.core.errors import Conflict, JournalError, TriageError
from triage.core.progress import Progress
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
        screen = self._terminal.screen
        file = next((step for step in self._proposal.steps if isinstance(step, RewriteStep)), None)
        try:
            editor = Editor(self._terminal)
            if file and key == "e":
                is_amended = own_change.amend_file(self._driver, self._progress, file, editor, self._by)
            else:
                is_amended = self._amend_document(editor)
        except (Conflict, JournalError):
            raise
        except TriageError as error:
            screen.idle()
            screen.say((f"Not amended. {error}", "yellow"), f" The proposal stands as shown; {key} tries again.")
            return False
        if not is_amended:
            screen.say("It is unchanged.")
        return is_amended

    def _amend_document(self, editor: Editor) -> bool:
        self._document = editor("proposal.toml", self._document)
        if (amended := amendment.amended(self._proposal, self._document)) == self._proposal:
            return False
        own_change.amend(self._driver, self._progress, amended, self._by)
        return True
