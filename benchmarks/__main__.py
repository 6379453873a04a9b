"""`python -m benchmarks [NAME ...]` prints each figure and its limit, and fails on a miss."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
GROUPS = (
    "gate",
    "model",
    "ssh",
    "service",
    "fleet",
    "journal",
    "archive",
    "listings",
    "hosts",
    "large_host",
    "large_log",
)
missed = False
for name in sys.argv[1:] or GROUPS:
    with tempfile.TemporaryDirectory() as folder:
        for variable in [it for it in os.environ if it.startswith(("ANTHROPIC_", "TRIAGE_", "XDG_", "SSH_"))]:
            if variable != "TRIAGE_LAB_CACHE":
                del os.environ[variable]
        os.environ |= {"HOME": folder, "TRIAGE_HOME": f"{folder}/triage", "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}
        for figure in import_module(f"benchmarks.{name}").measure(Path(folder)):
            print(figure, flush=True)
            missed |= not figure.holds
sys.exit(missed)
