"""Folders of results, each tied to the settings that made it."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from .._support.files import write_atomically
from .fits import FitRecord, Place

FORMAT = 1
MANIFEST = "study.json"
FITS = "fits"


def tie_folder(
    manifest: Path, settings: Mapping[str, Any], outputs: Iterable[str], notes: Callable[[], Any] = dict
) -> None:
    """Tie a folder to these settings by writing `manifest`, or check that it already is.

    `outputs` names what the caller will write beside it. `notes` gives further entries for a new manifest.
    """
    folder = manifest.parent
    if not manifest.exists():
        content = {"format": FORMAT, "settings": settings, **notes()}
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # Two runs may start at once.
            if not manifest.exists():
                if taken := [name for name in outputs if (folder / name).exists()]:
                    raise ValueError(
                        f"{folder} already holds {taken[0]}, but no {manifest.name} to say which settings "
                        "made it; choose another folder"
                    )
                write_atomically(manifest, json.dumps(content, indent=1))
    if changes := list(_changes(_read_manifest(manifest)["settings"], settings)):
        raise ValueError(
            f"{folder} holds results made with other settings ({'; '.join(changes[:3])}); "
            "use those settings, or choose another folder"
        )


def stored_setting(manifest: Path, name: str) -> Any:
    """One of the settings that a folder is tied to, or None."""
    return _read_manifest(manifest)["settings"].get(name) if manifest.exists() else None


def _read_manifest(manifest: Path) -> dict[str, Any]:
    try:
        content = json.loads(manifest.read_bytes())
    except ValueError:
        content = None
    match content:
        case {"format": int(version)} if version > FORMAT:
            raise ValueError(f"{manifest} has format {version}, newer than {FORMAT}; upgrade cqnn")
        case {"format": 1, "settings": dict()}:
            return dict(content)
        case _:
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


class StudyFolder:
    """A claimed folder: a study's settings, its students' sizes, and one JSON file for each finished fit."""

    def __init__(self, folder: Path) -> None:
        self._fits = folder / FITS
        match _read_manifest(folder / MANIFEST):
            case {"settings": {"student": dict(prints)} as settings, "students": dict(students)} if (
                prints.keys() == students.keys()
            ):
                self.settings, self.students = settings, students
            case _:
                raise ValueError(f"{folder / MANIFEST} is damaged: it does not list the study's students")
        self._digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode())

    def add(self, record: FitRecord) -> None:
        self._fits.mkdir(exist_ok=True)
        text = json.dumps(record).encode()
        # Waiting for the disk can take longer than a fit, and `read` sees what a power cut has damaged.
        draft = self._path(text).with_suffix(".tmp")
        draft.write_bytes(text)
        draft.replace(draft.with_suffix(".json"))

    def read(self) -> dict[Place, FitRecord]:
        """This study's whole records. Any other counts as missing, so that its fit is done again."""
        texts = ((path, path.read_bytes()) for path in sorted(self._fits.glob("*.json")))
        records = (json.loads(text) for path, text in texts if path == self._path(text))
        return {Place.of(record): record for record in records}

    def _path(self, text: bytes) -> Path:
        """Named by a hash of the settings and the text, which exposes damage and other studies' files."""
        digest = self._digest.copy()
        digest.update(text)
        return self._fits / f"{digest.hexdigest()[:20]}.json"
