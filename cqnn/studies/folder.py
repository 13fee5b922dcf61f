"""Folders of results, each tied to the settings that made it."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..files import write_atomically
from .fits import FIELDS, Place, Record

FORMAT = 1
MANIFEST = "study.json"
FITS = "fits"


def claim(manifest: Path, settings: Mapping[str, Any], outputs: Iterable[str], **notes: Any) -> None:
    """Tie a folder to these settings by writing `manifest`, or check that it already is.

    `outputs` names what the caller will write beside it. `notes` are stored, but never compared.
    """
    folder = manifest.parent
    if not manifest.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # Two runs may start at once.
            _create(manifest, {"format": FORMAT, "settings": settings, **notes}, outputs)
    if changes := list(_changes(read_manifest(manifest)["settings"], settings)):
        raise ValueError(
            f"{folder} holds results made with other settings ({'; '.join(changes[:3])}); "
            "use those settings, or choose another folder"
        )


def _create(manifest: Path, content: Mapping[str, Any], outputs: Iterable[str]) -> None:
    if manifest.exists():
        return
    if taken := [name for name in outputs if manifest.with_name(name).exists()]:
        raise ValueError(
            f"{manifest.parent} already holds {taken[0]}, but no {manifest.name} to say which settings made "
            "it; choose another folder"
        )
    write_atomically(manifest, json.dumps(content, indent=1))


def read_manifest(manifest: Path) -> dict[str, Any]:
    """What `claim` wrote."""
    try:
        content = json.loads(manifest.read_bytes())
    except ValueError:
        content = None
    match content:
        case {"format": int(version)} if version > FORMAT:
            raise ValueError(f"{manifest} has format {version}, newer than {FORMAT}; upgrade cqnn")
        case {"format": 1, "settings": dict()}:
            return dict(content)
    raise ValueError(f"{manifest} is damaged, or was not written by cqnn")


def _changes(stored: Mapping[str, Any], wanted: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name in {**stored, **wanted}:
        old, new = stored.get(name), wanted.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{name} ")
        elif not _same(old, new):
            # Nested settings are fingerprints, which would tell a reader nothing.
            yield f"{prefix}{name} differs" if prefix else f"{name} was {old}, not {new}"


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, float) and isinstance(new, float):
        # Another processor rounds a teacher's outputs differently, and may still finish the study.
        return math.isclose(old, new, rel_tol=1e-10)
    return bool(old == new)


class FitFiles:
    """A study's finished fits, one JSON file each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / FITS

    def add(self, record: Record) -> None:
        self.folder.mkdir(exist_ok=True)
        # Users' names may not suit a file system.
        name = hashlib.sha256(json.dumps(Place.of(record)).encode()).hexdigest()[:20]
        write_atomically(self.folder / f"{name}.json", json.dumps(record))

    def read(self) -> dict[Place, Record]:
        """Every whole record. A damaged one counts as missing, so that its fit is done again."""
        records = {}
        for path in self.folder.glob("*.json"):
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(path.read_bytes())
                records[Place.of(record)] = {field: record[field] for field in FIELDS}
        return records
