"""IP addresses as tools print them."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address

ANY = ("*", "0.0.0.0", "::")


def address_of(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text.strip("[]").partition("%")[0])
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def is_own(host: str, addresses: Collection[str]) -> bool:
    """Whether a connection to this host or socket stays on the machine that has these addresses."""
    return host.startswith("/") or is_loopback(host) or str(address_of(host)) in (*ANY, *addresses)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and not host.startswith("[") else host


def dialled(host: str) -> str:
    """The host with which the machine itself reaches what listens on this one."""
    if host == "::":
        return "[::1]"
    return "127.0.0.1" if host in ANY else bracketed(host)
