"""The file around a saved model: its format, version, size limit and checksum."""

import hashlib
import json
from typing import Any

import msgspec

from .._support.files import PathLike, read_limited, write_atomically
from .._support.validation import require
from . import schema

FORMAT = "cqnn-model"
VERSION = 2
MAX_FILE_BYTES = 256 * 2**20


def digest(record: Any) -> str:
    """SHA-256 of a record's values, which other spacing, key order or line ends leave unchanged."""
    return hashlib.sha256(_as_json(record, sort_keys=True).encode()).hexdigest()


def write(path: PathLike, content: schema.Content) -> None:
    file = schema.File(FORMAT, _oldest_version(content), digest(content), content)
    text = _as_json(file, sort_keys=False) + "\n"
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(
            f"a model file may hold {MAX_FILE_BYTES >> 20} MiB; this one needs {len(text) >> 20}"
        )
    write_atomically(path, text)


def _oldest_version(content: schema.Content) -> int:
    """The first format that can hold this content, so that older releases open what they can."""
    regressor, columns = content.regressor, content.columns
    networks = [network for network in (content.model.network, regressor and regressor.network) if network]
    programs = [network.program for network in networks]
    if regressor and regressor.readout:
        programs.append(regressor.readout)
    since_format_2 = [
        content.classifier,
        regressor and regressor.spreads,
        columns and (columns.durations or columns.categories or columns.ranges),
        *(network.circuit for network in networks),
        *map(_needs_format_2, programs),
    ]
    return 2 if any(since_format_2) else 1


def _needs_format_2(program: schema.Program) -> bool:
    terms = [term for readout in program.readouts for term in readout]
    weighted = any(isinstance(term.coefficient, tuple) for term in terms)
    projected = any(str(label)[0] in "+-" for term in terms for _, label in term.factors)
    return any(
        [
            weighted,
            projected,
            program.channels,
            program.derivatives,
            program.readings,
            program.slots.factors,
            program.slots.mixed,
        ]
    )


def read(path: PathLike) -> schema.Content:
    """The file's content with its types checked. A ValueError says what is wrong, but not with which file."""
    with open(path, "rb") as stream:
        raw = read_limited(stream, MAX_FILE_BYTES, "a model file")
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged or not a cqnn model, as it is not JSON ({error})") from None
    match document:
        case {"format": name, "version": int(version)} if name == FORMAT and version > VERSION:
            raise ValueError(
                f"it has format version {version}, newer than the version {VERSION} that this release "
                "reads; upgrade cqnn"
            )
        case {"format": name, "version": int(version)} if name == FORMAT and version >= 1:
            return _checked(document)
    raise ValueError(f'it is damaged or not a cqnn model, as it lacks "format": "{FORMAT}" with a "version"')


def _checked(document: Any) -> schema.Content:
    try:
        file = msgspec.convert(document, schema.File)
        found = digest(file.content)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged ({error!s:.200})") from None
    require(file.sha256 in (found, None), "it is damaged or was edited, as its checksum does not match")
    return file.content


def _as_json(record: Any, sort_keys: bool) -> str:
    """Python writes each float with the fewest digits that read back exactly, in every version."""
    return json.dumps(
        msgspec.to_builtins(record), sort_keys=sort_keys, separators=(",", ":"), allow_nan=False
    )
