"""The axes that `vmap` adds, run in as few calls as the kernel allows."""

from collections.abc import Iterator, Mapping
from math import prod

import numpy as np

from .._support.validation import Array
from . import Adapter, Shape, Space


class Batch:
    """Batch axes become sets where X does not vary, or else rows where the parameters do not, or a loop."""

    def __init__(
        self,
        adapter: Adapter,
        params: Array,
        X: Array,
        cotangent: Array | None,
        wanted: Mapping[Space, Shape],
        before_vjp: bool,
    ) -> None:
        self._adapter, self._wanted, self._n_rows = adapter, wanted, X.shape[-2]
        self._arrays, self._before_vjp = (params, X, cotangent), before_vjp
        axes = range(params.ndim - 1)
        shapes = [array.shape for array in self._arrays if array is not None]
        self._shape = np.broadcast_shapes(*(shape[: len(axes)] for shape in [*shapes, *wanted.values()]))
        apart = {axis for axis in axes if "params" in wanted and wanted["params"][axis] != 1}
        self._sets = [axis for axis in axes if X.shape[axis] == 1]
        rows = [axis for axis in axes if X.shape[axis] != 1 and params.shape[axis] == 1]
        self._rows = [axis for axis in rows if axis not in apart or self._n_rows == 1]
        self._by_row = not apart.isdisjoint(self._rows)
        self._loop = [axis for axis in axes if axis not in self._sets + self._rows]

    def results(self) -> dict[Space, Array]:
        params, X, cotangent = self._arrays
        calls = zip(
            self._grouped(params, self._sets, [])[:, :, 0],
            self._as_rows(self._grouped(X, [], self._rows))[:, 0],
            [None] * self._count(self._loop)
            if cotangent is None
            else self._as_rows(self._grouped(cotangent, self._sets, self._rows)),
            strict=True,
        )
        parts = [dict(self._run(*call)) for call in calls]
        return {space: self._ungrouped([part[space] for part in parts], space) for space in self._wanted}

    def _run(self, params: Array, X: Array, cotangent: Array | None) -> Iterator[tuple[Space, Array]]:
        if cotangent is None:
            yield "outputs", self._adapter.predict(params, X, self._before_vjp)
            return
        if not self._by_row or "inputs" in self._wanted:
            yield from self._adapter.vjp(params, X, cotangent, "inputs" in self._wanted).items()
        if self._by_row:
            jacobian = self._adapter.jacobian(params, X, "params")
            yield "params", np.einsum("rkm,rkmp->rkp", cotangent.reshape(jacobian.shape[:3]), jacobian)

    def _count(self, axes: list[int]) -> int:
        return prod(self._shape[axis] for axis in axes)

    def _grouped(self, array: Array, sets: list[int], rows: list[int]) -> Array:
        """The array with three batch axes, for the loop and for these of the sets and rows."""
        spread, core = self._loop + sets + rows, array.shape[len(self._shape) :]
        batch = [size if axis in spread else 1 for axis, size in enumerate(self._shape)]
        ordered = np.moveaxis(np.broadcast_to(array, (*batch, *core)), spread, range(len(spread)))
        return ordered.reshape(*map(self._count, (self._loop, sets, rows)), *core)

    def _as_rows(self, array: Array) -> Array:
        return array.reshape(*array.shape[:2], array.shape[2] * self._n_rows, *array.shape[4:])

    def _ungrouped(self, parts: list[Array], space: Space) -> Array:
        order, shape = self._loop + self._sets + self._rows, self._wanted[space]
        summed = self._rows if space == "params" and not self._by_row else []
        sizes = [1 if axis in summed else self._shape[axis] for axis in order]
        core = shape[len(order) :]
        if space != "outputs":
            core = (
                *core[:-1],
                self._adapter.net.n_params if space == "params" else self._adapter.net.n_inputs,
            )
        array = np.moveaxis(np.reshape(parts, (*sizes, *core)), range(len(order)), order)
        summed_up: Array = array.sum(tuple(axis for axis in order if shape[axis] == 1), keepdims=True)
        return summed_up
