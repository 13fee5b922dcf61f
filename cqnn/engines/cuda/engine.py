"""Running plans on a GPU through CuPy."""

from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...memory import TooLargeError, gibibytes
from ...program import Program
from ...validation import Array, extra_module, on_host
from ..base import Engine
from ..plan import make_plan
from .launch import Card, Launch
from .source import OPTIONS, TARGET, kernel_source

_TASKS_PER_PROCESSOR = 64  # enough to keep a card busy to the end
_MAX_PARTIAL_SUMS = 2**24
_MAX_BLOCKS = 2**20


class _Kernel(NamedTuple):
    function: Any
    launch: Launch
    card: Card


class CudaEngine(Engine):
    """The native engine's arithmetic in float64 on an NVIDIA GPU, which is CuPy's current device.

    Results are CuPy arrays if `params` or `X` is one, and NumPy arrays if not. They repeat from run to run.
    """

    on_device = True

    def __init__(self) -> None:
        self._cupy = extra_module("cupy", "cuda")
        if not self._cupy.cuda.is_available():
            raise OSError(
                "engine='cuda' needs an NVIDIA GPU and its driver, and CuPy finds none; use 'native'"
            )
        self._kernels: WeakKeyDictionary[Program, dict[tuple[str, int], _Kernel]] = WeakKeyDictionary()
        # Training holds a few arrays of this size, so each gets 1/16 of the card. Its free memory would make
        # the batches, and so the rounding, differ from run to run.
        self.batch_entries = min(self._cupy.cuda.Device().mem_info[1] // 8 // 16, 2**28)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def resident(self, array: Array) -> Array:
        on_device: Array = self._cupy.asarray(array, order="C")
        return on_device

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        outputs = self._empty(len(params), X.shape[-2], len(program.readouts))
        self._run("Predict", program, params, X, outputs=outputs)
        return _returned(outputs, params, X)

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        sums = _returned(self._run("Loss", program, params, X, given=y), params, X)
        count = prod(y.shape[-2:])
        return sums[:, -1] / count, sums[:, :-1] * (2 / count)

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        outputs = self._empty(len(params), X.shape[-2], len(program.readouts))
        rows = self._empty(*outputs.shape, program.n_params)
        self._run("Jacobian", program, params, X, outputs=outputs, rows=rows)
        return _returned(outputs, params, X), _returned(rows, params, X)

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        rows = self._empty(len(params), len(X), len(program.readouts), program.slots.n_features)
        self._run("FeatureGradient", program, params, X, rows=rows)
        return self._input_derivatives(program, rows, params, X)

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        rows = self._empty(len(params), len(X), program.slots.n_features)
        sums = self._run("Vjp", program, params, X, given=cotangent, rows=rows)
        return _returned(sums[:, :-1], params, X), self._input_derivatives(program, rows, params, X)

    def _run(
        self,
        kind: str,
        program: Program,
        params: Array,
        X: Array,
        given: Array | None = None,
        outputs: Any = None,
        rows: Any = None,
    ) -> Any:
        """Launch the kernel. For a job that sums, return each set's gradient and loss sums (R, P + 1)."""
        function, launch, card = self._kernel(program, kind)
        n_sets, n_samples = len(params), X.shape[-2]
        n_sums = 0 if given is None else program.n_params + 1
        n_tasks = min(_TASKS_PER_PROCESSOR * card.n_processors, _MAX_PARTIAL_SUMS // (n_sums + 1))
        n_pieces = max(1, min(-(-n_samples // launch.lanes), n_tasks // max(n_sets, 1)))
        # Teams with a workspace stay for several tasks, so that there are no more than can run at once.
        n_blocks = card.n_processors * launch.blocks_per_processor if launch.workspace_words else _MAX_BLOCKS
        n_teams = max(1, min(n_sets * n_pieces, n_blocks // launch.team_blocks))

        arrays = [
            array if array is None else self.resident(array)
            for array in (params, _features(program, X), given)
        ]
        sums = self._cupy.zeros((n_sets, n_pieces, n_sums))
        workspace = self._empty(n_teams, launch.workspace_words)
        counters = self._cupy.zeros(1 + card.n_processors, np.uint32)
        sizes = map(np.int64, (n_sets, n_samples, n_pieces, X.ndim == 3))
        arguments = (*sizes, *arrays, outputs, rows, sums, workspace, counters)
        function((n_teams * launch.team_blocks,), (launch.block,), arguments, shared_mem=launch.shared_bytes)
        totals = sums.sum(axis=1) if n_sums else None
        if counters[0]:
            raise ValueError("params and X must give finite angles; got an overflow")
        return totals

    def _kernel(self, program: Program, kind: str) -> _Kernel:
        device, kernels = self._cupy.cuda.Device(), self._kernels.setdefault(program, {})
        if (kind, device.id) not in kernels:
            plan = make_plan(program, TARGET)
            if plan.wide:
                size = gibibytes(8 << max(register.bits for register in plan.registers))
                limit = gibibytes(8 << TARGET.max_narrow_bits)
                raise TooLargeError(f"engine='cuda' takes a state of at most {limit}; got one of {size}")
            card = Card(*map(device.attributes.get, ("MaxSharedMemoryPerBlockOptin", "MultiProcessorCount")))
            launch = Launch.of(plan, kind != "Predict", card)
            function = self._cupy.RawKernel(
                kernel_source(plan, kind, launch),
                "run",
                options=OPTIONS,
                enable_cooperative_groups=launch.team_blocks > 1,
            )
            function.max_dynamic_shared_size_bytes = launch.shared_bytes
            kernels[kind, device.id] = _Kernel(function, launch, card)
        return kernels[kind, device.id]

    def _empty(self, *shape: int) -> Any:
        try:
            return self._cupy.empty(shape)
        except MemoryError:
            needed, free = gibibytes(8 * prod(shape)), gibibytes(self._cupy.cuda.Device().mem_info[0])
            raise TooLargeError(f"this call needs {needed} on the GPU; {free} is free") from None

    def _input_derivatives(self, program: Program, d_features: Any, params: Array, X: Array) -> Array:
        if program.slots.nonlinear:
            chained = program.slots.input_derivatives(on_host(X), on_host(d_features))
            d_features = self.resident(chained)
        return _returned(d_features, params, X)

    def __repr__(self) -> str:
        return "CudaEngine()"


def _features(program: Program, X: Array) -> Array:
    """The features in the order of X's rows. Non-linear ones are NumPy code."""
    table = program.slots
    return table.features(on_host(X).reshape(-1, program.n_inputs)) if table.nonlinear else X


def _returned(result: Array, params: Array, X: Array) -> Array:
    return on_host(result) if isinstance(params, np.ndarray) and isinstance(X, np.ndarray) else result
