"""Running independent jobs in this process, in local worker processes or on a Dask cluster.

Each runner takes jobs lazily, so that memory does not grow with their number, and yields results as they end.
"""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from .._support import threads
from .._support.validation import extra_module

T = TypeVar("T")
Jobs = Iterator[Callable[[], T]]

# Starting workers takes about this long, since each imports Cirq.
WORKER_START_SECONDS = 3.0
QUEUED_PER_THREAD = 8


def run_locally(jobs: Jobs[T], n_jobs: int, workers: int | None) -> Generator[T]:
    """Share the usable cores among `workers` processes. None starts one per core, if that pays."""
    cores = threads.get_threads()
    if workers is None:
        began = time.monotonic()
        for done, job in enumerate(jobs, 1):
            yield job()
            n_jobs -= 1
            spent = time.monotonic() - began
            if min(spent, spent / done * n_jobs) > WORKER_START_SECONDS:
                break
    workers = min(workers or cores, n_jobs)
    if workers <= 1:
        yield from (job() for job in jobs)
        return
    share = max(cores // workers, 1)
    with parallel_config("loky", inner_max_num_threads=share):
        pool = Parallel(
            workers,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=_prepare_worker,
            initargs=(os.getpid(), share),
        )
    # joblib warns when its results are abandoned, as they are after Ctrl-C.
    warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning, "joblib")
    yield from pool(delayed(job)() for job in jobs)


def _prepare_worker(parent: int, n_threads: int) -> None:
    threads.set_threads(n_threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # After Ctrl-C, the parent stops its workers.
    tqdm.set_lock(threading.RLock())  # tqdm's own lock is a semaphore, which a stopped worker would leak.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A killed parent cannot stop its workers, so each one watches for that."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def run_on_cluster(jobs: Jobs[T], scheduler: Any) -> Generator[T]:
    """`scheduler` is a Dask scheduler's address, a cluster or a client. Dask redoes a lost worker's jobs."""
    dask = extra_module("distributed", "cluster")
    with ExitStack() as stack:
        # A cluster of threads shares this process, and would leave its limit behind.
        stack.callback(setattr, threads, "limit", threads.limit)
        client = scheduler
        if not isinstance(client, dask.Client):
            client = stack.enter_context(dask.Client(scheduler, set_as_default=False))
        running = dask.as_completed(loop=client.loop)

        def top_up() -> None:
            """Jobs go out in bulk, as each message to the scheduler costs milliseconds."""
            room = QUEUED_PER_THREAD * max(sum(client.nthreads().values()), 1)
            if running.count() <= room // 2:
                running.update(client.map(_on_one_thread, list(islice(jobs, room)), pure=False))

        top_up()
        for ended in running.batches():
            top_up()
            yield from client.gather(ended)


def _on_one_thread(job: Callable[[], T]) -> T:
    """Dask already runs one job per core."""
    threads.set_threads(1)
    return job()
