"""Every table and figure of Panadero et al. (arXiv:2311.06090), and a report on its claims."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import matplotlib.style

from .._support import validation as check
from .._support.files import PathLike
from .._support.progress import progress_bar
from .._support.threads import get_threads
from ..studies.folder import tie_folder
from . import approximation, counts, entanglement, maps, noise, report, width
from .lab import PAPER, QUICK, Lab
from .section import Section

PARTS: dict[str, Callable[[Lab], Section]] = {
    "table1": counts.table1,
    "table2": counts.table2,
    "fig1": counts.fig1,
    "fig2": counts.fig2,
    "fig3": maps.fig3,
    "fig4": approximation.fig4,
    "fig5": entanglement.fig5,
    "fig6": maps.fig6,
    "fig7": entanglement.fig7,
    "readouts": entanglement.readouts,
    "wide": width.wide,
    "noise": noise.noise,
}
_NATIVE_ONLY = ("wide", "noise")
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.labelsize": 10,
    "pdf.fonttype": 42,  # Journals refuse matplotlib's default Type 3 fonts.
}


def reproduce(
    out: PathLike,
    names: str | Iterable[str] = (),
    *,
    quick: bool = False,
    seed: int = 0,
    engine: str = "native",
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Path:
    """Write the named parts, or all of them, into `out`, and return the report's path.

    A second call does only the fits that are missing. `quick` shrinks the experiments to a smoke run.
    `engine`, "native" or "cuda", trains the students; "cuda" leaves out "wide" and "noise", which it cannot
    run. The last three arguments are those of `Study.run`.
    """
    given = [names] if isinstance(names, str) else names
    chosen = _parts([check.option("name", name, PARTS) for name in given], engine)
    folder, seed = Path(out), check.integer("seed", seed, minimum=0)
    sizes = QUICK if check.flag("quick", quick) else PAPER
    outputs = [report.REPORT, report.SECTIONS, "studies", "fig4_device.csv", "noise_spectra.csv"]
    outputs += [f"{name}.{suffix}" for name in PARTS for suffix in ("csv", "png", "pdf")]
    settings = {"quick": bool(quick), "seed": seed, **sizes.folder_settings()}
    tie_folder(folder / "reproduction.json", settings, outputs)

    if workers is None and scheduler is None and engine == "native" and not quick:
        workers = get_threads()  # Each study may be short, but the workers serve them all.
    lab = Lab(
        folder / "studies",
        sizes,
        seed,
        engine,
        {"workers": workers, "scheduler": scheduler, "progress": progress},
    )
    bar = progress_bar(len(chosen), progress, unit="part")
    with bar, matplotlib.style.context(["default", _STYLE]):
        for name in chosen:
            bar.set_description(name)
            report.write_section(folder, name, PARTS[name](lab))
            bar.update()
    return report.write_report(folder, PARTS, quick=quick, seed=seed, sizes=sizes)


def _parts(names: list[str], engine: str) -> list[str]:
    """The named parts, once each, or all that the engine can run."""
    check.option("engine", engine, ("native", "cuda"))
    possible = [name for name in PARTS if engine == "native" or name not in _NATIVE_ONLY]
    if refused := [name for name in names if name not in possible]:
        raise ValueError(
            f"engine must be 'native' for {' and '.join(refused)}, since engine='cuda' runs only noiseless "
            "state vectors; both engines can write to the same folder"
        )
    return list(dict.fromkeys(names)) or possible
