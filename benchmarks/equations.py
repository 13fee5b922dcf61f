"""`solve` with default settings, on equations whose solutions are known."""

import time

import cqnn

from .equation_problems import PUBLISHED, SMOOTH, Problem
from .timing import table

SEEDS = range(3)
COLUMNS = ["Qubits", "Largest weight", "Processor seconds"]


def worst(problem: Problem) -> list:
    """Over the seeds: the RMSE, the relative error, its estimate, and the columns above."""
    runs = []
    for seed in SEEDS:
        start = time.process_time()
        solution = cqnn.solve(problem.equations, problem.conditions, problem.domain, seed=seed)
        seconds, model = time.process_time() - start, solution.model
        weight = abs(model.params[model.net.groups["readout"]]).max()
        runs.append([*problem.errors(model), solution.error, model.net.n_qubits, weight, seconds])
    *errors, qubits, weight, seconds = map(max, zip(*runs, strict=True))
    return [*(f"{error:.1e}" for error in errors), qubits, f"{weight:.0e}", round(seconds, 1)]


def published_row(index: int, name: str) -> list:
    problem, published = PUBLISHED[name]
    absolute, relative, *rest = worst(problem)
    return [name, f"{published:.1e}", relative if index else absolute, *rest]


if __name__ == "__main__":
    rows = (published_row(*pair) for pair in enumerate(PUBLISHED))
    table("Published problems", ["Problem", "Published", "Error", "Estimate", *COLUMNS], rows)
    rows = ([name, *worst(problem)[1:]] for name, problem in SMOOTH.items())
    table("Smooth problems", ["Problem", "Error", "Estimate", *COLUMNS], rows)
