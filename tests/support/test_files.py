import errno
import os
import signal
import subprocess
import sys

import pytest

from cqnn._support.files import read_limited, write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, limits and signals")


@pytest.fixture
def earlier(tmp_path):
    (path := tmp_path / "model.json").write_text("earlier")
    return path


def overwrite(path, setup):
    code = f"""
import os, resource, sys
from cqnn._support.files import write_atomically
{setup}
try:
    write_atomically({path.name!r}, "later" * 10_000)
except OSError as error:
    sys.exit(error.errno)
"""
    return subprocess.run([sys.executable, "-c", code], cwd=path.parent).returncode


def test_running_out_of_space_leaves_the_earlier_file_and_nothing_else(earlier):
    assert overwrite(earlier, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))") == errno.EFBIG
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_a_kill_during_a_write_leaves_the_earlier_file(earlier):
    assert overwrite(earlier, "os.fsync = lambda _: os.kill(os.getpid(), 9)") == -signal.SIGKILL
    assert earlier.read_text() == "earlier"


def test_the_drafts_of_killed_writers_do_not_pile_up(earlier):
    for name in "abc":
        overwrite(earlier.with_name(name), "os.fsync = lambda _: os.kill(os.getpid(), 9)")
    assert len(os.listdir(earlier.parent)) == 2
    write_atomically(earlier, "later")
    assert os.listdir(earlier.parent) == [earlier.name]


def test_a_living_writers_draft_is_kept(earlier, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: overwrite(earlier.with_name("other"), ""))
    write_atomically(earlier, "later")
    assert sorted(os.listdir(earlier.parent)) == [earlier.name, "other"]


def test_a_write_protected_file_is_kept(earlier):
    earlier.chmod(0o444)
    if os.access(earlier, os.W_OK):
        pytest.skip("this user may write any file")
    with pytest.raises(PermissionError, match=r"model\.json"):
        write_atomically(earlier, "later")
    assert earlier.read_text() == "earlier"


def test_a_link_and_the_permissions_survive(earlier):
    earlier.chmod(0o600)
    (link := earlier.with_name("link")).symlink_to(earlier)
    write_atomically(link, "ω")
    assert (earlier.read_text("utf-8"), earlier.stat().st_mode & 0o777) == ("ω", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "rows")
        assert (pipe.is_fifo(), reader.read()) == (True, b"rows")


def test_the_size_limit_holds_for_a_pipe():
    source, sink = os.pipe()
    os.write(sink, b"12345")
    os.close(sink)
    with open(source, "rb") as stream, pytest.raises(ValueError, match="a table may hold"):
        read_limited(stream, 4, "a table")
