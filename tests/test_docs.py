"""The manual's examples run and show true outputs, and its links and its list of names are complete."""

import ast
import re
from inspect import ismodule
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import cqnn

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)```python\n(.*?)```", re.S)
# A comment of numbers, alone or before a colon, is what its line prints, or the shape of what it assigns.
SHOWN = re.compile(r"  # (?:exactly )?([-(\[]*\d[-\d.,e ()\[\]]*?)(?:$|: | harmonics$)")
# test_examples.py runs examples.md, and checks what each example shows.
RUNNABLE = [n for n, path in PAGES.items() if EXAMPLE.search(path.read_text("utf-8")) and n != "examples.md"]


@pytest.mark.parametrize("name", RUNNABLE)
def test_examples_run(name, tmp_path, monkeypatch, capsys):
    examples = EXAMPLE.findall(PAGES[name].read_text("utf-8"))
    for framework in re.findall(r"^import (torch|jax|pennylane)\b", "".join(examples), re.M):
        pytest.importorskip(framework)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in examples:
        for statement in ast.parse(example).body:
            exec(compile(ast.Module([statement], []), name, "exec"), namespace)
            printed = capsys.readouterr().out.strip()
            if shown := SHOWN.search(example.splitlines()[statement.end_lineno - 1]):
                if isinstance(statement, ast.Assign):
                    printed = str(namespace[statement.targets[0].id].shape)
                assert printed == shown[1], ast.unparse(statement)
    plt.close("all")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text("utf-8")):
        path = PAGES[name].parent / (target or name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("module", ["", "fourier", "metrics", "plots", "studies", "training"])
def test_the_api_page_has_every_public_function(module):
    home = getattr(cqnn, module) if module else cqnn
    names = [name for name in getattr(home, "__all__", dir(home)) if not name.startswith("_")]
    text = PAGES["api.md"].read_text("utf-8")
    assert [n for n in names if not ismodule(getattr(home, n)) and not re.search(rf"`{n}\b", text)] == []
