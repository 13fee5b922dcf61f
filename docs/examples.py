"""Runs the manual's examples. `python -m docs.examples [PAGE...]` redraws the pictures that they save.

A page's Python blocks and `cqnn` commands run in order, in one folder, unless a block comes right after
`<!-- not run -->`. A page shows a result in one of three ways, and each is checked:

- A comment after `print(...)` is what it prints, and a comment such as `# (40, 8)` after an assignment is the
  shape. A remark may follow a colon. After "about", each number may be off by a quarter.
- A `text` block holds the rest of what the Python block before it prints.
- A `console` block has the output under each command. `<!-- about -->` before it allows the same margin.

`...` stands for any text.
"""

import ast
import doctest
import io
import math
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

from cqnn import cli

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(
    r"^(?:<!-- (not run|about) -->\n)?```(python|sh|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?",
    re.S | re.M,
)
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
STYLE = {"figure.figsize": (7, 3.4), "figure.constrained_layout.use": True, "savefig.dpi": 100}


@dataclass
class Outcome:
    mistakes: list[str] = field(default_factory=list)
    pictures: dict[str, dict] = field(default_factory=dict)
    """For each picture that was saved, the examples' variables at that point."""

    def compare(self, code: str, shown: str, printed: str) -> None:
        if not matches(shown.strip(), printed.strip()):
            self.mistakes.append(f"{code}\nshows:\n{shown}\nbut gives:\n{printed}")


def matches(shown: str, printed: str) -> bool:
    if shown.startswith("about "):
        shown = shown.removeprefix("about ")
        wanted = iter(NUMBER.findall(shown))

        def as_shown(found: re.Match) -> str:
            number = next(wanted, "nan")
            return number if math.isclose(float(number), float(found[0]), rel_tol=0.25) else found[0]

        printed = NUMBER.sub(as_shown, printed)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


def run(page: Path, folder: Path) -> Outcome:
    """Run a page's examples in `folder`, which gets a copy of the tables that lie beside the page."""
    for table in page.parent.glob("*.csv"):
        shutil.copy(table, folder)
    outcome, variables = Outcome(), {"__name__": "example"}
    with chdir(folder), plt.rc_context(STYLE):
        for mark, language, code, output in BLOCK.findall(page.read_text("utf-8")):
            if mark == "not run":
                continue
            if language == "python":
                _run_python(code, output, variables, outcome)
            else:
                _run_commands(code, mark, outcome)
            for picture in folder.glob("*.png"):
                outcome.pictures.setdefault(picture.name, dict(variables))
            plt.close("all")
    return outcome


def _run_python(code: str, output: str, variables: dict, outcome: Outcome) -> None:
    rest = ""
    for statement in ast.parse(code).body:
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(ast.Module([statement], []), "example", "exec"), variables)
        line = code.splitlines()[statement.end_lineno - 1]
        shown = line.partition("  # ")[2].partition(": ")[0]
        if shown and line.lstrip().startswith("print("):
            outcome.compare(line, shown, printed.getvalue())
        elif re.fullmatch(r"\([\d, ]+\)", shown):
            outcome.compare(line, shown, str(variables[statement.targets[0].id].shape))
        else:
            rest += printed.getvalue()
    if output:
        outcome.compare(code, output, rest)


def _run_commands(code: str, mark: str, outcome: Outcome) -> None:
    for command, shown in re.findall(r"^(?:\$ )?cqnn (.*)\n((?:(?!\$ |cqnn ).*\n)*)", code, re.M):
        terminal = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with redirect_stdout(terminal), redirect_stderr(terminal):
            status = cli.main(shlex.split(command, comments=True))
        printed = terminal.buffer.getvalue().decode()
        if status:
            outcome.mistakes.append(f"cqnn {command}\nfails:\n{printed}")
        elif shown:
            outcome.compare(f"cqnn {command}", f"{mark} {shown}", printed)


def redraw(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(page, Path(folder))
        for name in outcome.pictures:
            if f"images/{name})" in page.read_text("utf-8"):
                with Image.open(Path(folder, name)) as image:  # A palette makes the file a third of the size.
                    small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
                    small.save(ROOT / "docs" / "images" / name, optimize=True)
    print(page, *outcome.mistakes, sep="\n\n")


if __name__ == "__main__":
    for path in sys.argv[1:] or PAGES.values():
        redraw(Path(path).resolve())
