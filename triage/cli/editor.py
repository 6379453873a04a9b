"""The person's own editor."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from triage.cli.terminal import Terminal
from triage.core.errors import Abandoned, UsageError


class Editor:
    def __init__(self, terminal: Terminal) -> None:
        chosen = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
        usual = next(filter(shutil.which, ("editor", "vi", "nano")), "") if terminal.attended else ""
        if not (chosen or usual):
            raise UsageError("There is no editor to open. Set EDITOR, or with `triage edit` give --from FILE.")
        self._command, self._screen = chosen or usual, terminal.screen

    def __call__(self, name: str, text: str) -> str:
        self._screen.idle()
        with tempfile.TemporaryDirectory(prefix="triage-") as folder:
            file = Path(folder, name)
            file.write_bytes(text.encode(errors="surrogateescape"))
            if status := self._run_on(file):
                raise Abandoned(f"The editor `{self._command}` ended with status {status}, so its text is not used.")
            if not file.is_file():
                raise Abandoned("The editor left no file, so nothing is used.")
            return file.read_bytes().decode(errors="surrogateescape")

    def _run_on(self, file: Path) -> int:
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the editor's while it runs
        try:
            output = None if sys.stdout.isatty() else sys.stderr  # which may be wanted for JSON
            return subprocess.call(["/bin/sh", "-c", f'{self._command} "$@"', "editor", file], stdout=output)
        finally:
            signal.signal(signal.SIGINT, interrupt)
