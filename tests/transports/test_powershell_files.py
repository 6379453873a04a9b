"""Files through PowerShell's build for Linux. test_windows_places.py has what needs Windows."""

import base64
import hashlib
import os
import random

import pytest

from tests.support.places import Places
from tests.support.powershell_transport import LocalPowerShell
from triage.core.change import Touched
from triage.core.errors import FileError
from triage.core.operations import ReplaceFile
from triage.core.word import Word
from triage.transports.powershell import file_writes
from triage.transports.powershell.channel import ScriptFailed
from triage.transports.powershell.files import Files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def transport(tmp_path_factory):
    transport = LocalPowerShell(tmp_path_factory.mktemp("drive"))
    yield transport
    transport.close()


@pytest.fixture
def places(transport, tmp_path_factory):
    return Places(transport, tmp_path_factory.mktemp("vault"))


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tree(folder):
    return {
        str(path.relative_to(folder)): (
            os.readlink(path)  # noqa: PTH115
            if path.is_symlink()
            else (path.stat().st_mode, path.stat().st_mtime_ns // 100, path.is_file() and path.read_bytes())
        )
        for path in folder.rglob("*")
    }


def test_inspect_follows_links_expands_only_globs_and_finds_the_topmost_missing_folder(transport, tmp_path):
    (tmp_path / "real").mkdir()
    for name in ("a1.txt", "a[1].txt", "it's $é.txt"):
        (tmp_path / "real" / name).write_text("12345")
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "other").hardlink_to(tmp_path / "real/a1.txt")
    real, link = f"{tmp_path}/real", f"{tmp_path}/link"
    patterns = [f"{link}/a[1].txt", f"{tmp_path}/li*/*.txt", f"{link}/*.none"]
    words = [Word(text) for text in (f"{link}/a[1].txt", link, f"{link}/", f"{link}/new/x", f"{tmp_path}/loop")]
    found = transport.inspect([*words, Word(real), *(Word(text, text) for text in patterns)], recursive=True)
    assert [[(info.path, info.real, info.kind, info.size) for info in infos] for infos in found] == [
        [(f"{real}/a[1].txt", f"{real}/a[1].txt", "file", 5)],
        [(link, real, "link", 0)],
        [(link, real, "link", 0)],
        [(f"{real}/new/x", f"{real}/new/x", "missing", 0)],
        [(f"{tmp_path}/loop", "", "link", 0)],
        [(real, real, "folder", 15)],
        [(f"{real}/a1.txt", f"{real}/a1.txt", "file", 5)],
        [(f"{real}/{name}", f"{real}/{name}", "file", 5) for name in ("a[1].txt", "a1.txt", "it's $é.txt")],
        [(f"{link}/*.none", f"{link}/*.none", "missing", 0)],
    ]
    assert (found[3][0].topmost_missing, found[0][0].hard_linked, found[6][0].hard_linked) == (
        f"{real}/new",
        False,
        True,
    )
    assert transport.room_in([f"{real}/new/x"])[0].free_bytes > 0


def test_content_arrives_exactly_or_is_an_error(transport, tmp_path):
    content = random.Random(1).randbytes(300_001)
    (tmp_path / "a").write_bytes(content)
    assert b"".join(transport.stream_file(f"{tmp_path}/a")) == content
    with pytest.raises(FileError, match="does not exist"):
        list(transport.stream_file(f"{tmp_path}/b"))

    def damaged(script, lines):
        for line in list(transport._run(script, lines)):
            yield ":" + base64.b64encode(base64.b64decode(line[1:])[::-1]).decode() if line[0] == ":" else line

    with pytest.raises(FileError, match="checksum"):
        list(Files(damaged).stream_archive([Touched(path=f"{tmp_path}/a")]))


def test_a_file_is_replaced_whole_and_only_as_it_was_shown(places, tmp_path):
    path, twin = tmp_path / "new/a.ini", tmp_path / "twin"
    places.write(ReplaceFile(str(path), b"one", None))
    path.chmod(0o640)
    places.write(ReplaceFile(str(path), b"", sha256(b"one")))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"", 0o640)
    twin.hardlink_to(path)
    places.write(ReplaceFile(str(path), b"two", sha256(b"")))
    assert twin.read_bytes() == b"two"
    for expected, cause in ((None, "it exists by now"), (sha256(b"one"), "it has changed since it was shown")):
        with pytest.raises(ScriptFailed, match=f"This step left {path} alone. The cause: {cause}."):
            places.write(ReplaceFile(str(path), b"three", expected))
    script, lines = file_writes.script_for(ReplaceFile(str(path), bytes(200_000), sha256(b"two")))
    lines = list(lines)
    for damaged in (lines[:-1], [*lines[:2], *lines[3:]]):
        with pytest.raises(ScriptFailed, match="arrive"):
            list(places.transport._run(script, damaged))
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"two", [path])


def test_a_tree_comes_back_exactly_and_what_the_change_made_goes(places, tmp_path):
    app, outside = tmp_path / "app", tmp_path / "outside"
    for folder in (app / "gone/deep", app / "kept", outside):
        folder.mkdir(parents=True)
    for name in ("gone/deep/2024-01-01T00:00:00", "gone/é [1]", "kept/edited", "kept/mode", "becomes a link"):
        (app / name).write_bytes(name.encode() * 99)
    (outside / "precious").write_text("mine")
    (app / "gone/way out").symlink_to(outside)
    (app / "kept/link").symlink_to("edited")
    (app / "gone").chmod(0o750)
    before, untouched = tree(app), tree(outside)
    with places.undone_afterwards(Touched(path=str(app), recursive=True)):
        (app / "gone").rename(app / "moved")
        (app / "kept/edited").write_text("other")
        (app / "kept/mode").chmod(0o600)
        for name in ("becomes a link", "kept/link"):
            (app / name).unlink()
            (app / name).symlink_to(outside)
    assert (tree(app) | {"kept": before["kept"]}, tree(outside)) == (before, untouched)


def test_a_restore_replaces_nothing_through_a_link_that_appeared_meanwhile(places, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("old")
    backup = places.back_up(*(Touched(path=f"{tmp_path}/{name}/file") for name in ("a", "b")))
    for name in ("a", "b"):
        (tmp_path / name / "file").write_text("new")
    restore = places.restore_of(backup)
    (tmp_path / "b").rename(tmp_path / "c")
    (tmp_path / "b").symlink_to("c")
    with pytest.raises(ScriptFailed, match=r"none was replaced.*b has become a link"):
        places.write(restore)
    assert [path.read_text() for path in tmp_path.glob("[ac]/*")] == ["new", "new"]
