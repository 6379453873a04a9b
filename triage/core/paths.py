"""Full paths on a target. Their spelling tells their kind: `/etc/hosts`, or `C:\\Windows` and `HKLM:\\SOFTWARE`.

A transport gives each path in one spelling only, so they compare as plain text.
"""

import posixpath
import re

from triage.core.names import journaled_name, system_name

_SWAPPED = str.maketrans("/\\", "\\/")  # a registry key's name may hold a slash


def is_within(path: str, folder: str) -> bool:
    separator = _separator_of(folder)
    return path == folder or path.startswith(folder.rstrip(separator) + separator)


def folders_above(path: str) -> list[str]:
    """From the root down."""
    separator = _separator_of(path)
    folders = [path[:index] for index, character in enumerate(path[:-1]) if character == separator]
    if folders and (separator == "\\" or not folders[0]):
        folders[0] += separator
    return folders


def folder_of(path: str) -> str:
    return (folders_above(path) or [path])[-1]


def name_of(path: str) -> str:
    return path.rpartition(_separator_of(path))[2]


def joined(folder: str, name: str) -> str:
    separator = _separator_of(folder)
    return folder.removesuffix(separator) + separator + name


def member_name(path: str) -> str:
    """Its name in a backup's tar: `./etc/hosts` or `C:/Windows`."""
    return "." + system_name(path) if _separator_of(path) == "/" else path.translate(_SWAPPED)


def path_of_member(name: str) -> str:
    if re.match(r"[A-Za-z]+:(/|$)", name):
        drive, _, rest = name.partition("/")
        return journaled_name(f"{drive}/{rest}".translate(_SWAPPED))
    return journaled_name(posixpath.normpath("/" + name.lstrip("/")))


def _separator_of(path: str) -> str:
    return "\\" if path[:1] != "/" and path.partition(":")[2][:1] == "\\" else "/"
