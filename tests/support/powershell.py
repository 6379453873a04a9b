"""conda-forge's builds of PowerShell, fetched once into the lab's cache."""

import fcntl
import shutil
import tempfile
from pathlib import Path
from unittest import SkipTest

from tests.support.lab import CACHE, run


def unavailable():
    return None if shutil.which("micromamba") else "PowerShell is fetched with micromamba, which is not installed"


def pwsh():
    """The build for Linux. It has the real parser, but no services, registry, event log or CIM."""
    return _installed("powershell-linux") / "bin/pwsh"


def windows_build():
    """The folder that holds pwsh.exe."""
    return _installed("powershell-windows", "--platform", "win-64", "--no-deps") / "powershell"


def _installed(name, *options):
    if reason := unavailable():
        raise SkipTest(reason)
    prefix = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as packages:
                run(
                    "micromamba",
                    "create",
                    "-yq",
                    "-r",
                    packages,
                    "-p",
                    prefix,
                    "-c",
                    "conda-forge",
                    *options,
                    "powershell",
                )
            Path(prefix, "ready").touch()
    return prefix
