"""Sphinx's settings for `make docs`, which fails on a broken link or an undocumented public name."""

import logging
import re

from sphinx.util.logging import getLogger

import cqnn

project = html_title = "cqnn"
release = cqnn.__version__
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "py:obj"  # A `name` in a docstring links to its entry, if it has one.
toc_object_entries_show_parents = "hide"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]  # It would be a download of gigabytes.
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


def skip_foreign(app, kind, name, value, skip, options):
    """Leave out the methods that scikit-learn writes into an estimator."""
    return skip or (name.startswith("set_") and name.endswith("_request"))


def setup(app):
    app.connect("autodoc-process-docstring", require_docstring)
    app.connect("autodoc-process-docstring", escape_plain_text, priority=0)
    app.connect("autodoc-skip-member", skip_foreign)
