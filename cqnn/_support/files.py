"""Bounded reads, and writes that leave the earlier file whole after a crash or a full disk."""

import fnmatch
import os
import shutil
import socket
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

PathLike = str | os.PathLike[str]


def read_limited(stream: BinaryIO, limit: int, kind: str) -> bytes:
    """All of a file or a pipe. One with more than `limit` bytes is refused."""
    size = os.fstat(stream.fileno()).st_size  # 0 for a pipe
    if size <= limit and len(content := stream.read(-1 if size else limit + 1)) <= limit:
        return content
    raise ValueError(f"{kind} may hold {limit >> 20:,} MiB, and this one is larger")


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace the file at `path` in one step. Text is written as UTF-8."""
    target, encoded = Path(path), content.encode() if isinstance(content, str) else content
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must stay what it is
            target.write_bytes(encoded)
        else:
            _replace(target.resolve(), encoded)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, content: bytes) -> None:
    prefix = f".cqnn-{uuid.uuid5(uuid.NAMESPACE_DNS, socket.gethostname()).hex[:8]}"
    _remove_abandoned(target.parent, prefix)
    draft = target.with_name(f"{prefix}-{os.getpid()}-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError), target.open("r+b"):  # renaming would ignore write protection
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Delete the drafts that this machine's killed processes left."""
    with suppress(OSError):  # the folder may be unlistable, or the drafts another user's
        for name in fnmatch.filter(os.listdir(folder), f"{prefix}-*-*.tmp"):
            if not psutil.pid_exists(int(name.split("-")[2])):
                (folder / name).unlink(missing_ok=True)
