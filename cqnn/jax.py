"""A network as a JAX function. It computes in double precision on the CPU, whatever the arrays are."""

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ._support.inputs import read
from ._support.validation import Array, extra_module, finite_array
from .adapters import Adapter
from .adapters.derivative import Derivative
from .engines import EngineLike
from .model import Model, ModelLike

if TYPE_CHECKING:
    import jax
else:
    jax = extra_module("jax", "jax")

from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def function(net: ModelLike, engine: EngineLike = "native") -> Callable[[Any, Any], jax.Array]:
    """`f(params, X)`, which works under `jit` and `vmap`, and has derivatives of any order in both modes.

    `net` is a `QNN`, or a `Model` or fitted regressor, whose units are kept.

    Returns
    -------
    callable
        It maps `params` ([R,] n_params) and X (..., n_inputs) to outputs ([R,] ...[, m]), where m is
        for a list of readouts.

    Examples
    --------
    >>> import cqnn, jax
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2, n_inputs=2)
    >>> f = cqnn.jax.function(net)
    >>> jax.grad(f)(net.random_params(seed=0), [0.1, 0.2]).shape
    (16,)
    """
    adapter = Adapter(net, engine)
    model, compiled = adapter.model, _compiled(adapter)
    if model is not None:
        units: dict[str, Any] = model.units | {"input_offset": 0, "input_scale": 1}
        of_scaled = _compiled(Adapter(Model(model.net, model.params, **units), engine))

    def f(params: Any, X: Any) -> jax.Array:
        params = jax.numpy.asarray(params)
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(X)):
            return compiled(params, jax.numpy.asarray(X))
        # JAX may round other data to single precision, so they are scaled first.
        values = (model or adapter.net).inputs.checked(read("X", X, one_row=adapter.net.n_inputs > 1))
        array = finite_array("X", values)
        if model is None:
            return compiled(params, array)
        rows = array.reshape(prod(adapter.sample_shape(array.shape)), model.net.n_inputs)
        return of_scaled(params, model.scaled_inputs(rows).reshape(array.shape))

    return f


def _compiled(adapter: Adapter) -> Callable[[Any, Any], jax.Array]:
    n_params, n_inputs, output_shape = adapter.net.n_params, adapter.net.n_inputs, adapter.net.output_shape

    def predict(params: jax.Array, X: jax.Array) -> jax.Array:
        return _apply(Derivative.of_outputs(adapter, len(X)), params, X)[0]

    @jax.jit
    def compiled(params: jax.Array, X: jax.Array) -> jax.Array:
        if params.ndim not in (1, 2) or params.shape[-1] != n_params:
            raise ValueError(
                f"params must have shape ({n_params},) or (n_sets, {n_params}); got {params.shape}"
            )
        dtype = jax.numpy.result_type(params, X, float)
        if not jax.numpy.issubdtype(dtype, np.floating):
            raise TypeError(f"params and X must hold real numbers; got {dtype}")
        given = jax.numpy.result_type(X, float)
        adapter.check_precision(given, float(jax.numpy.finfo(given).eps))  # type: ignore[no-untyped-call]
        samples = adapter.sample_shape(X.shape)
        run = predict if params.ndim == 1 else jax.vmap(predict, (0, None))
        outputs: jax.Array = run(params.astype(dtype), X.astype(dtype).reshape(prod(samples), n_inputs))
        return outputs.reshape((*params.shape[:-1], *samples, *output_shape))

    return compiled


def _apply(derivative: Derivative, *arrays: Any) -> Sequence[jax.Array]:
    results: Sequence[jax.Array] = _PRIMITIVE.bind(*arrays, derivative=derivative)
    return results


def _results(*arrays: Any, derivative: Derivative) -> list[Any]:
    return [jax.core.ShapedArray(shape, arrays[0].dtype) for shape in derivative.shapes]


def _on_host(*arguments: jax.Array, derivative: Derivative) -> Any:
    """Call NumPy from compiled code."""
    from jax.experimental.buffer_callback import buffer_callback

    dtype = arguments[0].dtype
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in derivative.shapes]  # type: ignore[no-untyped-call]

    def evaluate(arrays: Sequence[Any]) -> list[Array]:
        return derivative.evaluate(*[np.asarray(array).astype(float, copy=False) for array in arrays])

    def on_arrays(*arrays: Any) -> list[Array]:
        return [values.astype(dtype, copy=False) for values in evaluate(arrays)]

    def on_buffers(_: Any, outputs: list[Any], *buffers: Any) -> None:
        for output, values in zip(outputs, evaluate(buffers), strict=True):
            np.asarray(output)[...] = values

    if jax.default_backend() == "cpu":  # `pure_callback` would take longer than a small network does
        return buffer_callback(on_buffers, results)(*arguments)
    return jax.pure_callback(on_arrays, results, *arguments)


def _jvp(arrays: Sequence[Any], changes: Sequence[Any], *, derivative: Derivative) -> Any:
    results = _apply(derivative._replace(before_vjp=True), *arrays)
    return results, derivative.push_forward(_apply, arrays, _without_zeros(changes))


def _transpose(gradients: Sequence[Any], *arrays: Any, derivative: Derivative) -> Any:
    needed = tuple(isinstance(array, ad.UndefinedPrimal) for array in arrays)
    shaped = [array.aval if need else array for array, need in zip(arrays, needed, strict=True)]
    return derivative.pull_back(_apply, shaped, _without_zeros(gradients), needed)


def _batch(arrays: Sequence[Any], axes: Sequence[int | None], *, derivative: Derivative) -> Any:
    pairs = [*zip(arrays, axes, strict=True)]
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    batched = (array[None] if axis is None else jax.numpy.moveaxis(array, axis, 0) for array, axis in pairs)
    return _apply(derivative.batched(size), *batched), [0] * len(derivative.wanted)


def _without_zeros(arrays: Sequence[Any]) -> list[Any]:
    return [None if isinstance(array, ad.Zero) else array for array in arrays]


_PRIMITIVE: Any = Primitive("cqnn")
_PRIMITIVE.multiple_results = True
_PRIMITIVE.def_impl(lambda *arrays, derivative: jax.device_put(_on_host(*arrays, derivative=derivative)))
_PRIMITIVE.def_abstract_eval(_results)
mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(_on_host, multiple_results=True), cacheable=False)
ad.primitive_jvps[_PRIMITIVE] = _jvp
ad.primitive_transposes[_PRIMITIVE] = _transpose
batching.primitive_batchers[_PRIMITIVE] = _batch
