"""The sizes of the paper's experiments, and the studies that carry them out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..network import QNN
from ..studies import Study

L_MAX = 8


@dataclass(frozen=True)
class Sizes:
    """The paper's values, and ours where it gives none."""

    depths: tuple[int, ...] = tuple(range(1, L_MAX + 1))
    n_samples: int = 400
    draws: int = 5
    restarts: int = 5
    fig4_draws: int = 10
    fig4_restarts: int = 10
    adam_steps: int = 1000
    adam_rate: float = 0.02
    lm_steps: int = 200
    device_points: int = 25
    shots: int = 4096
    wide_depths: tuple[int, ...] = (3, 4)
    widths: tuple[int, ...] = (4, 8, 16, 40, 100)
    noise_rates: tuple[float, ...] = (0.0, 0.001, 0.003, 0.01, 0.03)

    def folder_settings(self) -> dict[str, Any]:
        """What a folder is tied to. Wide networks and noise rates are free, as each has its own studies."""
        free = ("wide_depths", "widths", "noise_rates")
        tied = {name: value for name, value in asdict(self).items() if name not in free}
        return tied | {"depths": list(self.depths)}

    def study_options(self) -> list[dict[str, Any]]:
        """The settings of a study with each optimiser."""
        shared = {"draws": self.draws, "restarts": self.restarts, "n_samples": self.n_samples}
        return [
            shared | {"optimizer": "adam", "max_iter": self.adam_steps, "learning_rate": self.adam_rate},
            shared | {"optimizer": "lm", "max_iter": self.lm_steps},
        ]


PAPER = Sizes()
QUICK = replace(
    PAPER,
    depths=(1, 2, 4, L_MAX),
    n_samples=200,
    draws=2,
    restarts=1,
    fig4_draws=3,
    fig4_restarts=1,
    adam_steps=200,
    lm_steps=30,
    device_points=9,
    wide_depths=(2,),
    widths=(4, 40),
    noise_rates=(0.0, 0.01),
)


@dataclass(frozen=True)
class Lab:
    """Runs studies with both optimisers. Each has a folder in `folder`, so figures share their fits."""

    folder: Path
    sizes: Sizes
    seed: int
    engine: str
    run_options: dict[str, Any]

    def train(
        self, name: str, students: Sequence[QNN] | Mapping[str, QNN], teacher: QNN, **options: Any
    ) -> tuple[Study, pd.DataFrame]:
        """A study, for its samples and networks, and the fits of both optimisers."""
        tables = []
        for usual in self.sizes.study_options():
            study = Study(students, teacher, engine=self.engine, seed=self.seed, **usual | options)
            tables.append(study.run(self.folder / f"{name}-{usual['optimizer']}", **self.run_options))
        return study, pd.concat(tables, ignore_index=True)
