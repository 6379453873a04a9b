"""What a person calls the places that a change touches."""

from collections.abc import Iterable

from triage.core.windows_places import is_on_disk, key_and_name, service_of


def kinds_in_words(paths: Iterable[str]) -> str:
    return " and ".join(sorted({"files" if is_on_disk(path) else "settings" for path in paths}))


def in_words(path: str) -> str:
    """A file goes by its path."""
    if is_on_disk(path):
        return path
    if service := service_of(path):
        return f"the start type of the service {service}"
    if value := key_and_name(path):
        key, name = value
        return f"the registry value {name} in {key}" if name else f"the default value of the registry key {key}"
    return f"the registry key {path}"
