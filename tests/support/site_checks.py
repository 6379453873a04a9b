"""Puts `[[checks]]` into the test's own config.toml."""

from triage.app.settings import config_file
from triage.checks.site.suggesting import as_toml


def write_config(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(text.encode())


def configure(**checks):
    """Each keyword is a check's name, with its other fields."""
    write_config(as_toml([{"name": name, **fields} for name, fields in checks.items()]))
