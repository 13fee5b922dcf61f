"""A network as a JAX function. It computes in double precision on the CPU, whatever the arrays are."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ._support.inputs import read
from ._support.validation import Array, extra_module, finite_array
from .adapters import NO_SECOND_DERIVATIVE, Adapter
from .engines import EngineLike
from .model import Model, ModelLike

if TYPE_CHECKING:
    import jax
else:
    jax = extra_module("jax", "jax")


def function(net: ModelLike, engine: EngineLike = "native") -> Callable[[Any, Any], jax.Array]:
    """`f(params, X)`, which works under `jit`, `grad` and `vmap`.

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

    @jax.custom_vjp
    def predict(params: jax.Array, X: jax.Array) -> Any:
        return _on_host(partial(_predict, adapter), [(len(X), *output_shape)], params, X)[0]

    def forward(params: jax.Array, X: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        return predict(params, X), (params, X)

    def backward(arguments: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, ...]:
        shapes = [argument.shape for argument in arguments]
        call = jax.custom_jvp(partial(_on_host, partial(_vjp, adapter), shapes))
        call.defjvp(_refuse)
        return tuple(call(*arguments, cotangent))

    predict.defvjp(forward, backward)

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


def _refuse(*_: Any) -> NoReturn:
    raise NotImplementedError(NO_SECOND_DERIVATIVE)


def _on_host(compute: Callable[..., tuple[Array, ...]], shapes: list[Any], *arguments: jax.Array) -> Any:
    """Call NumPy from compiled code. Each `vmap` adds a first axis, of length 1 where not mapped."""
    from jax.experimental.buffer_callback import buffer_callback

    dtype = arguments[0].dtype
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]  # type: ignore[no-untyped-call]

    def on_arrays(*arrays: Any) -> list[Array]:
        computed = compute(*(np.asarray(array).astype(float, copy=False) for array in arrays))
        return [values.astype(dtype, copy=False) for values in computed]

    def on_buffers(_: Any, outputs: list[Any], *buffers: Any) -> None:
        for output, values in zip(outputs, on_arrays(*buffers), strict=True):
            np.asarray(output)[...] = values

    if jax.default_backend() == "cpu":  # `pure_callback` would take longer than a small network does
        return buffer_callback(on_buffers, results, vmap_method="expand_dims")(*arguments)
    return jax.pure_callback(on_arrays, results, *arguments, vmap_method="expand_dims")


def _predict(adapter: Adapter, params: Array, X: Array) -> tuple[Array]:
    if params.ndim == 1:
        return (adapter.predict(params, X),)
    batch = np.broadcast_shapes(params.shape[:-1], X.shape[:-2])
    if _is_shared(X, batch):
        outputs = adapter.predict(_flat(params, batch), X[(0,) * len(batch)])
    elif _is_shared(params, batch):
        outputs = adapter.predict(params.ravel(), _rows(X, batch))
    else:
        outputs = np.array([*map(adapter.predict, _flat(params, batch), _flat(X, batch))])
    return (outputs.reshape(*batch, X.shape[-2], *adapter.net.output_shape),)


def _vjp(adapter: Adapter, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
    if params.ndim == 1:
        return adapter.vjp(params, X, cotangent)
    batch = np.broadcast_shapes(params.shape[:-1], X.shape[:-2], cotangent.shape[: params.ndim - 1])
    if _is_shared(X, batch):
        d_params, d_inputs = adapter.vjp(_flat(params, batch), X[(0,) * len(batch)], _flat(cotangent, batch))
    elif _is_shared(params, batch) and X.shape[-2] == 1:
        d_params, d_inputs = adapter.vjp_by_row(params.ravel(), _rows(X, batch), _rows(cotangent, batch))
    else:
        pairs = [*map(adapter.vjp, *(_flat(array, batch) for array in (params, X, cotangent)))]
        d_params, d_inputs = (np.array([pair[side] for pair in pairs]) for side in (0, 1))
    return d_params.reshape(*batch, params.shape[-1]), d_inputs.reshape(*batch, *X.shape[-2:])


def _is_shared(array: Array, batch: tuple[int, ...]) -> bool:
    return prod(array.shape[: len(batch)]) == 1


def _flat(array: Array, batch: tuple[int, ...]) -> Array:
    """The array with its batch axes spread out and merged into one."""
    core = array.shape[len(batch) :]
    return np.broadcast_to(array, (*batch, *core)).reshape(prod(batch), *core)


def _rows(array: Array, batch: tuple[int, ...]) -> Array:
    """The array with its batch axes merged into its axis of samples."""
    return _flat(array, (*batch, array.shape[len(batch)]))
