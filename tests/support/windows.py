"""The nearest thing to Windows: PowerShell's Windows build under Wine, behind a real sshd, in a lab."""

import base64
import fcntl
import hashlib
import shlex
import shutil
from pathlib import Path

from tests.support.lab import CACHE, Lab, run
from tests.support.powershell import windows_build

PACKAGES = "systemd systemd-sysv dbus openssh-server procps iproute2 python3-minimal wine wine64".split()  # noqa: SIM905
_RECIPE = {
    "suite": "trixie",
    "options": [f"--dpkgopt=path-exclude=/usr/share/{folder}/*/*" for folder in ("doc", "man", "locale")],
}
_LOGIN = Path(__file__).with_name("wine_login.py")
_WINE = "export HOME=/root WINEPREFIX=/wine WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= LANG=C.UTF-8\n"
_MAKE_PREFIX = "wineboot -i; wine winecfg -v win10; wineserver -w"
# Windows' services outlive a login, and so must Wine's.
_START_WINE = "wineserver -p; wine cmd /c exit"
_HOME_OF_PWSH = "drive_c/Program Files/PowerShell/7"


class WindowsLab(Lab):
    """`login_shell` is "cmd" or "pwsh". `powershell` is Wine's dummy there, which does nothing."""

    def __init__(self, login_shell="cmd"):
        powershell = windows_build()
        super().__init__(packages=PACKAGES, **_RECIPE)
        self._image = f"{_prefix_layer(self._image, powershell)}:{self._image}"
        self._login_shell = login_shell

    def __enter__(self):
        super().__enter__()
        try:
            self.sh(f"{_WINE}({_START_WINE}) >/dev/null 2>&1")
        except BaseException:
            self.__exit__()
            raise
        return self

    @property
    def drive_c(self):
        return self.inside / "wine/drive_c"

    def use_login_shell(self, name):
        (self.root / "etc/login-shell").write_text(name)

    def powershell(self, script, seconds=120):
        """Runs a script without SSH and without Triage, and fails at its first error. Returns what it printed."""
        whole = f"$ErrorActionPreference = 'Stop'; [Console]::OutputEncoding = [Text.UTF8Encoding]::new()\n{script}"
        encoded = base64.b64encode(whole.encode("utf-16-le")).decode()
        line = f"pwsh -NoProfile -NonInteractive -OutputFormat Text -EncodedCommand {encoded}"
        return self.sh(f"wine-login --cmd {shlex.quote(line)}", seconds=seconds).replace("\r\n", "\n")

    def _prepare_root(self):
        super()._prepare_root()
        login = self.root / "usr/local/bin/wine-login"
        login.write_text(f"#!/usr/bin/python3\n{_LOGIN.read_text()}")
        login.chmod(0o755)
        self.use_login_shell(self._login_shell)
        run("chroot", self.root, "usermod", "-s", "/usr/local/bin/wine-login", "root")


def _prefix_layer(image, powershell):
    """A folder that holds /wine, with PowerShell installed. It is made once, since that takes half a minute."""
    layer = CACHE / f"wine-{hashlib.sha256(f'{image.name} {_MAKE_PREFIX}'.encode()).hexdigest()[:12]}"
    with layer.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not layer.exists():
            unfinished = layer.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            with Lab(packages=PACKAGES, **_RECIPE) as lab:
                lab.sh(_WINE + _MAKE_PREFIX, seconds=600)
                run("cp", "-a", lab.root / "wine", unfinished)
            shutil.copytree(powershell, unfinished / "wine" / _HOME_OF_PWSH)
            unfinished.rename(layer)
    return layer
