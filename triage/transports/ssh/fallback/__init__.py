"""paramiko carries the shell, for a machine with no `ssh` program."""

import sys
from importlib import import_module

# paramiko loads the whole of invoke, only to run `Match exec` lines, which we leave to OpenSSH.
if "invoke" not in sys.modules:
    sys.modules["invoke"] = None  # type: ignore[assignment]
    import_module("paramiko")
    del sys.modules["invoke"]
