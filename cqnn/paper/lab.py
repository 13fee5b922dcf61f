"""The sizes of the paper's experiments, and the studies that carry them out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        self, name: str, students: Sequence[QNN], teacher: QNN, **options: Any
    ) -> tuple[Study, pd.DataFrame]:
        """A study, for its samples and networks, and the fits of both optimisers."""
        sizes, tables = self.sizes, []
        usual = {"draws": sizes.draws, "restarts": sizes.restarts, "n_samples": sizes.n_samples}
        options = usual | options | {"seed": self.seed, "engine": self.engine}
        optimizers: dict[str, dict[str, Any]] = {
            "adam": {"max_iter": sizes.adam_steps, "learning_rate": sizes.adam_rate},
            "lm": {"max_iter": sizes.lm_steps},
        }
        for optimizer, tuning in optimizers.items():
            study = Study(students, teacher, optimizer=optimizer, **tuning, **options)
            tables.append(study.run(self.folder / f"{name}-{optimizer}", **self.run_options))
        return study, pd.concat(tables, ignore_index=True)
