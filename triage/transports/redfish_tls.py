"""Opens connections to a BMC, checks its certificate, and names the cause when a handshake fails."""

import hashlib
import http.client
import ssl
from contextlib import closing, suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from triage.core.errors import HostKeyChanged, TargetError
from triage.core.models import RedfishTarget

_OLD_CIPHERS = "ALL:!aNULL:!eNULL:@SECLEVEL=0"  # any that both encrypts and shows a certificate
_OP_LEGACY_SERVER_CONNECT = 0x4  # for a server with no secure renegotiation; Python names it from 3.12
_WEAK_CERTIFICATE = (66, 67, 68)  # OpenSSL's codes for a small key, a CA's small key and a weak digest
_OPT_IN = "Update its firmware, or give --legacy-tls to accept the weaker encryption. The certificate is still checked."


class _Handshake(NamedTuple):
    version: str
    cipher: str
    fingerprint: str


class Dialer:
    def __init__(self, target: RedfishTarget) -> None:
        self._target, self._address = target, urlsplit(target.url)

    def open(self, timeout: float) -> http.client.HTTPConnection:
        """Nothing has been sent on it. Raises TargetError."""
        target = self._target
        try:
            connection = self._connected(self._context, timeout)
        except ssl.SSLCertVerificationError as error:
            raise TargetError(self._why_untrusted(error, timeout)) from error
        except (ssl.SSLError, ConnectionResetError) as error:  # old firmware often just hangs up
            raise TargetError(self._why_no_handshake(error, timeout)) from error
        except (OSError, UnicodeError) as error:
            raise TargetError(
                f"Cannot reach {target.url}: {error}. Check the address, and the BMC's network."
            ) from error
        if target.fingerprint and (found := fingerprint(connection)) != target.fingerprint:
            connection.close()
            raise HostKeyChanged(
                f"The certificate of {target.name} is {found}, and not the pinned one. Someone may be intercepting "
                "the connection. If it was renewed, check it at the BMC's console and pin the new one."
            )
        return connection

    @cached_property
    def _context(self) -> ssl.SSLContext | None:
        if self._address.scheme == "http":
            return None
        return _context_for(verified=not self._target.fingerprint, legacy=self._target.legacy_tls)

    def _connected(self, context: ssl.SSLContext | None, timeout: float) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._address.netloc, timeout=timeout, context=context)
            if context
            else http.client.HTTPConnection(self._address.netloc, timeout=timeout)
        )
        connection.connect()
        return connection

    def _try_handshake(self, timeout: float, *, legacy: bool) -> _Handshake | None:
        """Only to explain a failure: it trusts any certificate, so no request follows."""
        context = _context_for(verified=False, legacy=legacy)
        with suppress(OSError), closing(self._connected(context, timeout)) as connection:
            if isinstance(sock := connection.sock, ssl.SSLSocket) and (cipher := sock.cipher()):
                return _Handshake(str(sock.version()), cipher[0], fingerprint(connection))
        return None

    def _why_untrusted(self, error: ssl.SSLCertVerificationError, timeout: float) -> str:
        seen = self._try_handshake(timeout, legacy=True)
        reason = (
            f"The certificate of {self._target.name} is not trusted ({error.verify_message}). "
            f"Its SHA-256 is {seen.fingerprint if seen else 'unknown'}. "
            "If the BMC's own console shows the same, give that with --fingerprint."
        )
        if error.verify_code in _WEAK_CERTIFICATE:
            reason += " If your own CA signed it, --legacy-tls accepts its weak key or signature."
        return reason

    def _why_no_handshake(self, error: OSError, timeout: float) -> str:
        target = self._target
        code = getattr(error, "reason", None)
        why = code.lower().replace("_", " ") if code else "it hung up"
        old = None if target.legacy_tls else self._try_handshake(timeout, legacy=True)
        if old and not self._try_handshake(timeout, legacy=False):
            return (
                f"The BMC {target.name} offers only old TLS that is no longer safe "
                f"({old.version} with {old.cipher}; {why}). {_OPT_IN}"
            )
        return (
            f"{target.url} answers, but the TLS handshake failed ({why}). Check that the port speaks HTTPS. If it "
            "does, the BMC may be busy, or offer only a protocol or cipher so old that this machine's OpenSSL lacks "
            "it, such as SSLv3 or RC4; then update its firmware."
        )


def fingerprint(connection: http.client.HTTPConnection) -> str:
    certificate = connection.sock.getpeercert(binary_form=True) if isinstance(connection.sock, ssl.SSLSocket) else None
    return hashlib.sha256(certificate).hexdigest() if certificate else ""


def _context_for(*, verified: bool, legacy: bool) -> ssl.SSLContext:
    context = ssl.create_default_context() if verified else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verified:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if legacy:
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers(_OLD_CIPHERS)
        context.options |= _OP_LEGACY_SERVER_CONNECT
    return context
