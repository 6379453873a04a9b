"""Runs the command line in a process of its own: forked, to save the imports, or on a terminal."""

import io
import json
import os
import sys
import tempfile
import traceback
from contextlib import ExitStack
from dataclasses import dataclass

import alembic.command  # noqa: F401
import anthropic  # noqa: F401
import pexpect

import triage.transports.mock
import triage.transports.ssh.openssh.client
import triage.transports.ssh.transport  # noqa: F401
from tests.support.modules import import_all
from triage.cli.main import main

import_all("triage.checks", "triage.remediation", "triage.cli", "triage.agent.tools", "triage.agent.advice_brain")


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr


def triage_cli(*arguments, stdin="", before=lambda: None):
    """`before` runs first, in the new process."""
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        streams[0].write(stdin.encode() if isinstance(stdin, str) else stdin)
        streams[0].seek(0)
        if (child := os.fork()) == 0:
            _become_triage(arguments, streams, before)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        ran = Ran(status, *(os.pread(it.fileno(), 1 << 26, 0).decode() for it in streams[1:]))
    print(f"$ triage {' '.join(map(str, arguments))}\n{ran.text[-20_000:]}")
    assert "Traceback" not in ran.stderr
    return ran


def _become_triage(arguments, streams, before):
    status = 70
    try:
        for number, (name, stream) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
            os.dup2(stream.fileno(), number)
            setattr(sys, name, io.TextIOWrapper(os.fdopen(number, "wb" if number else "rb"), "utf-8"))
        sys.argv = ["triage", *map(str, arguments)]
        before()
        main()
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def at_terminal(*arguments):
    command = ["-m", "triage", *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    environment.pop("COLUMNS", None)  # a parallel worker inherits one, which would overrule the terminal's width
    return pexpect.spawn(sys.executable, command, env=environment, encoding="utf-8", timeout=90, dimensions=(50, 200))


def finish(terminal):
    """Waits for its end. Returns the exit status, and what it showed since the last `expect`."""
    terminal.expect(pexpect.EOF)
    terminal.close()
    print(terminal.before)
    assert "Traceback" not in terminal.before
    return terminal.exitstatus, terminal.before


def on(lab, *, writing=True, host="lab"):
    capability = ["--capability", "EXECUTE_RW"] if writing else []
    return ["--host", host, "--ssh-config", lab.ssh_config, "--authorization", "It is the lab", *capability]


def events_of(session="last"):
    return [json.loads(line) for line in triage_cli("journal", "export", session).stdout.splitlines()]


def statuses(report):
    return [it["status"] for it in report["remediations"]]
