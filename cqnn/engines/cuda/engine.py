"""Running plans on a GPU through CuPy."""

from functools import partial
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..._support.memory import TooLargeError, gibibytes
from ..._support.validation import Array, extra_module, is_cupy, on_host
from ...program import Program
from ..jobs import JobKind, Simulate
from ..kernel import KernelEngine, Planner
from ..plan import Plan, make_plan
from .launch import Card, Launch
from .source import OPTIONS, TARGET, kernel_source

_TASKS_PER_PROCESSOR = 64  # enough to keep a card busy to the end
_MAX_PARTIAL_SUMS = 2**24
_MAX_BLOCKS = 2**20


class _Kernel(NamedTuple):
    function: Any
    launch: Launch
    card: Card


class CudaEngine(KernelEngine):
    """The native engine's arithmetic in float64 on an NVIDIA GPU, which is CuPy's current device.

    Results are CuPy arrays if `params` or `X` is one, and NumPy arrays if not. They repeat from run to run.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> net.predict(params, [[0.1], [0.2]], cqnn.CudaEngine()).shape
    (2,)
    """

    on_device = True

    def __init__(self) -> None:
        self._cupy = extra_module("cupy", "cuda")
        if not self._cupy.cuda.is_available():
            raise OSError(
                "engine='cuda' needs an NVIDIA GPU and its driver, and CuPy finds none; use 'native'"
            )
        self._kernels: WeakKeyDictionary[Program, dict[tuple[JobKind, bool, int], _Kernel]] = (
            WeakKeyDictionary()
        )
        # Training holds a few arrays of this size, so each gets 1/16 of the card. Its free memory would make
        # the batches, and so the rounding, differ from run to run.
        self.batch_entries = min(self._cupy.cuda.Device().mem_info[1] // 8 // 16, 2**28)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def resident(self, array: Array) -> Array:
        on_device: Array = self._cupy.asarray(array, order="C")
        return on_device

    def simulator(self, program: Program, planner: Planner, hosted: bool) -> Simulate:
        return partial(self._simulate, program, hosted)

    def _simulate(
        self, program: Program, hosted: bool, kind: JobKind, params: Array, features: Array, given: Any
    ) -> tuple[Array, ...]:
        kind = JobKind.PREDICT if kind is JobKind.FORWARD else kind
        (R, P), (K, F), m = params.shape, features.shape[-2:], len(program.readouts)
        launch = partial(self._launch, self._kernel(program, kind, hosted), params, features, given)
        match kind:
            case JobKind.PREDICT:
                launch(outputs := self._empty(R, K, m), None)
                results = [outputs]
            case JobKind.LOSS:
                sums = launch(None, None)
                results = [sums[:, -1] / (K * m), sums[:, :-1] * (2 / (K * m))]
            case JobKind.VJP:
                results = [launch(None, rows := self._empty(R, K, F))[:, :-1], rows]
            case JobKind.PARAM_VJP:
                results = [launch(None, None)[:, :-1]]
            case JobKind.JACOBIAN:
                launch(*(results := [self._empty(R, K, m), self._empty(R, K, m, P)]))
            case _:
                launch(None, rows := self._empty(R, K, m, F))
                results = [rows]
        return tuple(results if is_cupy(params) or is_cupy(features) else map(on_host, results))

    def _launch(
        self, kernel: _Kernel, params: Array, features: Array, given: Any, outputs: Any, rows: Any
    ) -> Any:
        """Fill `outputs` and `rows`. For a job that sums, return each set's gradient and loss (R, P + 1)."""
        function, launch, card = kernel
        n_sets, n_samples = len(params), features.shape[-2]
        n_sums = 0 if given is None else params.shape[1] + 1
        n_tasks = min(_TASKS_PER_PROCESSOR * card.n_processors, _MAX_PARTIAL_SUMS // (n_sums + 1))
        n_pieces = max(1, min(-(-n_samples // launch.lanes), n_tasks // max(n_sets, 1)))
        # Teams with a workspace stay for several tasks, so that there are no more than can run at once.
        n_blocks = card.n_processors * launch.blocks_per_processor if launch.workspace_words else _MAX_BLOCKS
        n_teams = max(1, min(n_sets * n_pieces, n_blocks // launch.team_blocks))

        arrays = [array if array is None else self.resident(array) for array in (params, features, given)]
        sums = self._cupy.zeros((n_sets, n_pieces, n_sums))
        workspace = self._empty(n_teams, launch.workspace_words)
        counters = self._cupy.zeros(1 + card.n_processors, np.uint32)
        sizes = map(np.int64, (n_sets, n_samples, n_pieces, features.ndim == 3))
        arguments = (*sizes, *arrays, outputs, rows, sums, workspace, counters)
        function((n_teams * launch.team_blocks,), (launch.block,), arguments, shared_mem=launch.shared_bytes)
        totals = sums.sum(axis=1) if n_sums else None
        if counters[0]:
            raise ValueError("params and X must give finite angles; got an overflow")
        return totals

    def _kernel(self, program: Program, kind: JobKind, hosted: bool) -> _Kernel:
        device, kernels = self._cupy.cuda.Device(), self._kernels.setdefault(program, {})
        if (kind, hosted, device.id) not in kernels:
            plan = _plan(program, hosted)
            card = Card(*map(device.attributes.get, ("MaxSharedMemoryPerBlockOptin", "MultiProcessorCount")))
            launch = Launch.of(plan, kind != JobKind.PREDICT, card)
            function = self._cupy.RawKernel(
                kernel_source(plan, kind, launch),
                "run",
                options=OPTIONS,
                enable_cooperative_groups=launch.team_blocks > 1,
            )
            function.max_dynamic_shared_size_bytes = launch.shared_bytes
            kernels[kind, hosted, device.id] = _Kernel(function, launch, card)
        return kernels[kind, hosted, device.id]

    def _empty(self, *shape: int) -> Any:
        try:
            return self._cupy.empty(shape)
        except MemoryError:
            needed, free = gibibytes(8 * prod(shape)), gibibytes(self._cupy.cuda.Device().mem_info[0])
            raise TooLargeError(f"this call needs {needed} on the GPU; {free} is free") from None

    def __repr__(self) -> str:
        return "CudaEngine()"


def _plan(program: Program, hosted: bool) -> Plan:
    program.require_plain("engine='cuda'")
    limit = f"engine='cuda' takes a state of at most {gibibytes(8 << TARGET.max_narrow_bits)}"
    try:
        plan = make_plan(program, TARGET._replace(hosted=hosted))
    except TooLargeError as error:
        raise TooLargeError(f"{limit}, and {error}; engine='native' has other ways") from None
    if plan.wide:
        raise TooLargeError(f"{limit}; got one of {gibibytes(8 << max(r.bits for r in plan.registers))}")
    return plan
