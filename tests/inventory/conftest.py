import pytest

from triage.app.inventory import load_inventory


@pytest.fixture
def folder(tmp_path):
    """Saves files by their names, and loads the folder."""

    def load(**files):
        for name, text in files.items():
            path = tmp_path / "inventory" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
        return load_inventory(tmp_path / "inventory")

    return load
