"""The machines that a session can be for, and how their addresses are written."""

import hashlib
import os
import re
from abc import abstractmethod
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from triage.core.errors import UsageError
from triage.core.models import Identity, Model, PlatformName

_ADDRESS = re.compile(
    r"(?:ssh://)?(?:(?P<user>[^\s-][^\s]*)@)?"
    r"(?:\[(?P<bracketed>[\w:.%]+)\]|(?P<ipv6>[\w.]*:[\w.]*:[\w:.%]*)|(?P<name>\w[\w.+-]*))(?::(?P<port>[0-9]{1,5}))?/?"
)
_ORIGIN = r"(?ai)(?:(?P<scheme>https?)://)?(?P<host>[\w.-]{1,253}|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
WINRM_PORTS = {"http": 5985, "https": 5986}
WinrmAuth = Literal["negotiate", "ntlm", "kerberos", "basic"]


class BaseTarget(Model):
    @property
    @abstractmethod
    def name(self) -> str:
        """What reports, inventories and people call it."""

    @property
    def own_names(self) -> tuple[str, ...]:
        """The names by which a read may address the machine itself."""
        return (self.name,)

    @property
    def only_platform(self) -> PlatformName | None:
        """The one platform that is reached in this way, if there is only one."""
        return None

    def uses_sudo(self, identity: Identity) -> bool:
        """Whether a read may start with sudo. Where there is no option to ask for it, only if it is root already."""
        return identity.root


class SshTarget(BaseTarget):
    """All that is needed to connect again, and no credential."""

    kind: Literal["ssh"] = "ssh"
    host: str
    user: str | None = None
    port: int | None = None
    key: str | None = None
    ssh_config: str | None = None
    sudo: bool | None = None  # None leaves it to the settings; a session always has True or False
    label: str = ""  # its name in an inventory
    ssh_arguments: tuple[str, ...] = ()  # from an inventory: only options, each flag followed by its value
    become_method: Literal["sudo", "doas"] | None = None  # from an inventory; None takes whichever is installed

    @classmethod
    def at(cls, address: str) -> "SshTarget":
        """From `user@host:port`, with each part but the host optional, and IPv6 bare or in brackets."""
        found = _ADDRESS.fullmatch(address.strip()[:1000])
        if not found or not 0 < int(found["port"] or 22) < 65536:
            raise UsageError(f"`{address}` is not a host. Give a name or an address, as in web1 or root@10.0.0.5:2222.")
        if ":" in (found["user"] or ""):
            raise UsageError("A password cannot be part of the host. Leave it out; Triage will ask for it.")
        host = found["bracketed"] or found["ipv6"] or found["name"]
        return cls(host=host, user=found["user"], port=int(found["port"]) if found["port"] else None)

    @property
    def name(self) -> str:
        return self.label or self.host

    @property
    def own_names(self) -> tuple[str, ...]:
        return self.name, self.host

    def uses_sudo(self, identity: Identity) -> bool:
        return bool(self.sudo)


class MockTarget(BaseTarget):
    kind: Literal["mock"] = "mock"
    scenario: str = "default"
    label: str = "mock"

    @property
    def name(self) -> str:
        return self.label

    @property
    def is_built_in(self) -> bool:
        """Not a host of an inventory."""
        return self.label == "mock"


class LocalTarget(BaseTarget):
    kind: Literal["local"] = "local"
    hostname: str
    machine: str  # by which it is known again
    root: str = ""  # where a system that is not running is mounted

    @classmethod
    def here(cls, root: str = "") -> "LocalTarget":
        hostname, machine_id = os.uname().nodename, Path("/etc/machine-id")
        known_by = hostname.encode() + (machine_id.read_bytes() if os.access(machine_id, os.R_OK) else b"")
        return cls(hostname=hostname, machine=hashlib.sha256(known_by).hexdigest()[:16], root=root)

    @property
    def name(self) -> str:
        return self.root or self.hostname


class RelayTarget(BaseTarget):
    kind: Literal["relay"] = "relay"

    @property
    def name(self) -> str:
        return "relay"


class RedfishTarget(BaseTarget):
    kind: Literal["redfish"] = "redfish"
    url: str  # only the scheme, host and port
    user: str | None = None
    fingerprint: str = ""  # the certificate's SHA-256, in place of the usual trust
    legacy_tls: bool = False  # old protocols, weak ciphers and small keys are accepted

    @classmethod
    def at(cls, address: str, user: str | None, fingerprint: str, legacy_tls: bool = False) -> "RedfishTarget":
        found = re.fullmatch(_ORIGIN + r"(?:/redfish(?:/v1)?)?/?", address.strip())
        if not found or int(found["port"] or 1) not in range(1, 65536):
            raise UsageError("Give the BMC as https://HOST[:PORT], with the user in --user and no password.")
        scheme = (found["scheme"] or "https").lower()
        if scheme == "http" and (fingerprint or not _is_loopback(found["host"])):
            raise UsageError("Plain HTTP would bare the BMC's password, so it is only for loopback. Use https://.")
        if scheme == "http" and legacy_tls:
            raise UsageError("--legacy-tls does not go with plain HTTP. Leave it out, or use https://.")
        pin = pinned(fingerprint)
        port = f":{found['port']}" if found["port"] else ""
        return cls(url=f"{scheme}://{found['host']}{port}", user=user, fingerprint=pin, legacy_tls=legacy_tls)

    @property
    def name(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def only_platform(self) -> PlatformName:
        return "bmc"


class WinrmTarget(BaseTarget):
    """All that is needed to connect again, and no credential."""

    kind: Literal["winrm"] = "winrm"
    url: str  # always with a scheme, a port and a path
    user: str | None = None
    fingerprint: str = ""  # the certificate's SHA-256, in place of the usual trust
    ca_file: str = ""  # in place of the system's trust
    label: str = ""  # its name in an inventory
    auth: WinrmAuth | None = None  # from an inventory; None takes Negotiate if the host offers it, and else Basic
    configuration: str = ""  # from an inventory: a session configuration other than the usual

    @classmethod
    def at(cls, address: str, user: str | None = None, fingerprint: str = "", ca_file: str = "") -> "WinrmTarget":
        """From a URL, of which each part but the host is optional."""
        address = address.strip()
        if address.count(":") > 1 and re.fullmatch(r"[0-9a-fA-F:.]+", address):
            address = f"[{address}]"
        found = re.fullmatch(_ORIGIN + r"(?:/(?P<path>[\w.~%/-]{0,200}))?", address)
        if not found or int(found["port"] or 1) not in range(1, 65536) or not _is_host(found["host"]):
            raise UsageError("Give WinRM as HOST or https://HOST:PORT/PATH, with the user in --user and no password.")
        if user and (":" in user or not user.isprintable()):
            raise UsageError("Give --user as NAME, DOMAIN\\NAME or NAME@REALM. Triage will ask for the password.")
        scheme = (found["scheme"] or "https").lower()
        if scheme == "http" and (fingerprint or ca_file):
            raise UsageError("Plain HTTP shows no certificate to check. Use https://.")
        if fingerprint and ca_file:
            raise UsageError("--fingerprint and --ca-file each say what to trust. Give one of them.")
        port, path = int(found["port"] or WINRM_PORTS[scheme]), (found["path"] or "").strip("/") or "wsman"
        url = f"{scheme}://{found['host'].lower()}:{port}/{path}"
        return cls(url=url, user=user or None, fingerprint=pinned(fingerprint), ca_file=ca_file)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int | None:
        return urlsplit(self.url).port

    @property
    def only_platform(self) -> PlatformName:
        return "windows"

    @property
    def has_tls(self) -> bool:
        return self.url.startswith("https:")

    @property
    def keeps_a_password_safe(self) -> bool:
        """Whether Basic, which sends the password itself, may be used."""
        return self.has_tls or _is_loopback(self.host)

    @property
    def name(self) -> str:
        return self.label or self.host

    @property
    def own_names(self) -> tuple[str, ...]:
        return self.name, self.host


Target = SshTarget | MockTarget | LocalTarget | RelayTarget | RedfishTarget | WinrmTarget


def host_in(address: str) -> str:
    """The name that a session gets from what was given to `run`, perhaps with a user, a port or a path."""
    return (WinrmTarget if re.match(r"(?i)\s*https?://", address) else SshTarget).at(address).name


def pinned(fingerprint: str) -> str:
    """A certificate's SHA-256, from any of the ways in which tools print it. Empty stays empty."""
    pin = re.sub(r"^sha256.*[=]|^sha256:|[:\s-]", "", fingerprint.lower())
    if fingerprint and not re.fullmatch(r"[0-9a-f]{64}", pin):
        raise UsageError(
            "--fingerprint takes the certificate's SHA-256: 64 hexadecimal digits, colons allowed."
            + (" That is a SHA-1 thumbprint. Leave it out, and Triage shows both." if len(pin) == 40 else "")
        )
    return pin


def _is_host(host: str) -> bool:
    try:
        return bool(urlsplit(f"//{host}").hostname)
    except ValueError:  # brackets around what is no IPv6 address
        return False


def _is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}|::1", host.strip("[]")))
