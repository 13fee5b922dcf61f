"""Bounded reads, and writes that leave the earlier file whole after a crash or a full disk."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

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
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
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
