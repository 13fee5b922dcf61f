"""Timing and reporting for every benchmark."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median


def seconds(call: Callable[[], object]) -> float:
    """One call's time."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def milliseconds(contenders: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each one's median time for a warm call. They take turns, so that a busy spell slows them all."""
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            time.sleep(0.02)  # the last contender's threads may still be spinning
            times, end = [], time.perf_counter() + 0.05
            while time.perf_counter() < end:
                times.append(seconds(call))
            turns[name].append(median(times))
    return {name: 1e3 * median(times) for name, times in turns.items()}


def fastest(contenders: Mapping[str, Callable[[], object]]) -> str:
    """The name of the fastest. After each turn, those far behind drop out."""
    best = dict.fromkeys(contenders, float("inf"))
    for margin in (1.6, 1.25, 1.1, 1):
        if len(best) > 1:
            times = milliseconds({name: contenders[name] for name in best}, rounds=1)
            best = {name: min(best[name], times[name]) for name in best}
            best = {name: best[name] for name in best if best[name] <= margin * min(best.values())}
    return next(iter(best))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Sequence[object]]:
    """Print a Markdown table, row by row as they come, and return the rows. Floats keep three digits."""
    printed = []
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
        printed.append(row)
    return printed
