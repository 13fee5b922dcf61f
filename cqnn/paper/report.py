"""Writing each section's files, and the one page that shows them all."""

import base64
import io
import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .. import __version__
from .._support.files import write_atomically
from .section import Section

REPORT = "report.html"
SECTIONS = "sections"
DOTS_PER_INCH = 200


def write_section(out: Path, name: str, section: Section) -> None:
    """NAME.csv, NAME.png and NAME.pdf, and what the report says of them."""
    tables = {name: section.data, **{f"{name}_{key}": table for key, table in section.more_data.items()}}
    contents: dict[str, str | bytes] = {f"{stem}.csv": t.to_csv(index=False) for stem, t in tables.items()}
    if section.figure is not None:
        ConstrainedLayoutEngine().execute(section.figure)
        section.figure.set_layout_engine(None)  # or each file would be drawn twice
        for suffix in ("png", "pdf"):
            section.figure.savefig(image := io.BytesIO(), format=suffix, dpi=DOTS_PER_INCH)
            contents[f"{name}.{suffix}"] = image.getvalue()
    for filename, content in contents.items():
        write_atomically(out / filename, content)
    entry = {
        "title": section.title,
        "caption": section.caption,
        "claims": [claim._asdict() for claim in section.claims],
        "columns": list(section.shown),
        "rows": section.shown.astype(str).to_numpy().tolist(),
        "files": list(contents),
    }
    (out / SECTIONS).mkdir(exist_ok=True)
    write_atomically(out / SECTIONS / f"{name}.json", json.dumps(entry, indent=1))


def write_report(out: Path, names: Iterable[str], **settings: Any) -> Path:
    """One self-contained page, with whichever of `names` this run or an earlier one has written."""
    sections = {}
    for name in names:
        entry, image = out / SECTIONS / f"{name}.json", out / f"{name}.png"
        if entry.exists():
            sections[name] = json.loads(entry.read_bytes())
            sections[name]["image"] = (
                base64.b64encode(image.read_bytes()).decode() if image.exists() else None
            )
    source = (files(__package__) / "report.html.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_atomically(out / REPORT, template.render(sections=sections, version=__version__, **settings))
    return out / REPORT
