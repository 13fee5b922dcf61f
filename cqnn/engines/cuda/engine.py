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
from .launch import Launch
from .source import OPTIONS, TARGET, kernel_source

_MAX_PIECES = 4096  # of one parameter set's samples; enough to fill a card
_MAX_BLOCKS = 2**16
_MAX_PARTIAL_SUMS = 2**25
_SMALL_BYTES = 2**26  # not worth asking the driver about


class _Kernel(NamedTuple):
    function: Any
    launch: Launch


class CudaEngine(Engine):
    """The native engine's arithmetic in float64 on an NVIDIA GPU, which is CuPy's current device.

    Results are CuPy arrays if `params` or `X` is one, and NumPy arrays if not. They repeat from run to run.
    """

    def __init__(self) -> None:
        if not extra_module("cupy", "cuda").cuda.is_available():
            raise OSError(
                "engine='cuda' needs an NVIDIA GPU and its driver, and CuPy finds none; use 'native'"
            )
        self._kernels: WeakKeyDictionary[Program, dict[tuple[str, int], _Kernel]] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    @property
    def _cupy(self) -> Any:
        return extra_module("cupy", "cuda")

    def resident(self, array: Array) -> Array:
        on_device: Array = self._cupy.ascontiguousarray(self._cupy.asarray(array))
        return on_device

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        outputs = self._empty(len(params), len(X), len(program.readouts))
        self._run("Predict", program, params, X, outputs=outputs)
        return _returned(outputs, params, X)

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        means = _returned(self._run("Loss", program, params, X, given=y) / y.size, params, X)
        return means[:, -1], 2 * means[:, :-1]

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        outputs = self._empty(len(params), len(X), len(program.readouts))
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
        function, launch = self._kernel(program, kind)
        # Non-linear features are NumPy code.
        features = self.resident(program.slots.features(on_host(X)) if program.slots.nonlinear else X)
        params, given = self.resident(params), None if given is None else self.resident(given)
        n_sums = 0 if given is None else program.n_params + 1
        n_pieces = max(
            1, min(-(-len(X) // launch.samples_per_block), _MAX_PIECES, _MAX_PARTIAL_SUMS // (n_sums + 1))
        )
        batch = max(1, _MAX_PARTIAL_SUMS // (n_pieces * n_sums + 1))
        n_blocks = min(_MAX_BLOCKS, n_pieces * min(batch, len(params)))
        if 8 * launch.workspace_words * n_blocks > _SMALL_BYTES:
            n_blocks = max(1, min(n_blocks, self._free_bytes() // (16 * launch.workspace_words)))
        workspace, totals = self._empty(n_blocks, launch.workspace_words), self._empty(len(params), n_sums)
        for first in range(0, len(params), batch):
            sets = slice(first, first + batch)
            sums = self._empty(len(params[sets]), n_pieces, n_sums)
            sizes = map(np.int64, (len(sums), len(X), n_pieces))
            own = given[sets] if given is not None and kind == "Vjp" else given
            results = (None if array is None else array[sets] for array in (outputs, rows))
            arguments = (*sizes, params[sets], features, own, *results, sums, workspace)
            function((n_blocks,), (launch.block,), arguments, shared_mem=launch.shared_bytes)
            totals[sets] = sums.sum(axis=1)
        if any(self._cupy.isnan(result).any() for result in (outputs, rows, totals) if result is not None):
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
            launch = Launch.of(plan, kind != "Predict", device.attributes["MaxSharedMemoryPerBlockOptin"])
            function = self._cupy.RawKernel(kernel_source(plan, kind, launch), "run", options=OPTIONS)
            function.max_dynamic_shared_size_bytes = launch.shared_bytes
            kernels[kind, device.id] = _Kernel(function, launch)
        return kernels[kind, device.id]

    def _empty(self, *shape: int) -> Any:
        n_bytes = 8 * prod(shape)
        if n_bytes > _SMALL_BYTES and n_bytes > (free := self._free_bytes()):
            raise TooLargeError(f"this call needs {gibibytes(n_bytes)} on the GPU; {gibibytes(free)} is free")
        return self._cupy.empty(shape)

    def _free_bytes(self) -> int:
        return int(self._cupy.cuda.Device().mem_info[0] + self._cupy.get_default_memory_pool().free_bytes())

    def _input_derivatives(self, program: Program, d_features: Any, params: Array, X: Array) -> Array:
        if program.slots.nonlinear:
            chained = program.slots.input_derivatives(on_host(X), on_host(d_features))
            d_features = self.resident(chained)
        return _returned(d_features, params, X)

    def __repr__(self) -> str:
        return "CudaEngine()"


def _returned(result: Array, params: Array, X: Array) -> Array:
    return on_host(result) if isinstance(params, np.ndarray) and isinstance(X, np.ndarray) else result
