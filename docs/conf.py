"""Sphinx's settings for `make docs`, which fails on a broken link or an undocumented public name."""

import logging
import re
from importlib.util import find_spec

from sphinx.util.logging import getLogger

import cqnn

project = html_title = "cqnn"
release = cqnn.__version__
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
smartquotes = False  # Readers copy "options" from docstrings.
default_role = "py:obj"  # A `name` in a docstring links to its entry, if it has one.
toc_object_entries_show_parents = "hide"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = [] if find_spec("torch") else ["torch"]  # It would be a download of gigabytes.
autodoc_typehints = "none"  # Docstrings give the shapes, which say more than the types do.
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False

logging.getLogger("qiskit").setLevel(logging.WARNING)  # The theme turns on every library's INFO messages.


def require_docstring(app, kind, name, value, options, lines):
    if kind != "attribute" and not any(lines):  # A class describes its own fields.
        getLogger(__name__).warning("%s is public, but has no docstring", name)


def escape_plain_text(app, kind, name, value, options, lines):
    """Docstrings are written for `help()`, so |c| and `Qubit`s are not markup."""
    end = lines.index("Examples") if "Examples" in lines else len(lines)
    lines[:end] = [re.sub(r"(?<=\w)`s\b", r"`\\ s", line).replace("|", r"\|") for line in lines[:end]]


def drop_placeholder(app, kind, name, value, options, lines):
    if lines and lines[0].startswith("Alias for field number"):  # Python's own, for a named tuple
        lines.clear()


def skip_plumbing(app, kind, name, value, skip, options):
    """Leave out what scikit-learn adds to an estimator, and what networks call on an engine."""
    qualified = getattr(value, "__qualname__", "")
    return skip or bool(re.fullmatch(r"set_\w+_request", name) or re.match(r"\w+Engine\.(?!plan)", qualified))


def setup(app):
    app.connect("autodoc-process-docstring", require_docstring)
    app.connect("autodoc-process-docstring", escape_plain_text, priority=0)
    app.connect("autodoc-process-docstring", drop_placeholder)
    app.connect("autodoc-skip-member", skip_plumbing)
