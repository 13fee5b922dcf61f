from functools import partial

import numpy as np
import pytest

import cqnn
from tests.oracles import WAVES, random_case, waves
from tests.recording import RecordingEngine

jax = pytest.importorskip("jax")
check_grads = pytest.importorskip("jax.test_util").check_grads
adam = pytest.importorskip("jax.example_libraries.optimizers").adam

NET = cqnn.QNN(2, 2, 2)
TWO_READOUTS = cqnn.QNN(2, 2, 2, readout=["z_sum", "general_product"])
MAPS = {"input_offset": [1, 2], "input_scale": [3, -4], "output_offset": [5, 6], "output_scale": [7, 0.5]}
MODEL = cqnn.Model(TWO_READOUTS, TWO_READOUTS.random_params(seed=0), **MAPS)
X = np.random.default_rng(0).random((5, 2))


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("source", [NET, TWO_READOUTS, MODEL, random_case(0).network()], ids=repr)
def test_check_grads(source):
    params = getattr(source, "net", source).random_params(seed=1)
    check_grads(jax.jit(cqnn.jax.function(source)), (params, X), order=2, modes=["fwd", "rev"])


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_outputs_and_jacobians_are_the_networks(monkeypatch, backend):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)  # picks the callback; it still runs here
    f, sets = cqnn.jax.function(TWO_READOUTS), TWO_READOUTS.random_params(seed=1, size=3)
    np.testing.assert_array_equal(f(sets, X), TWO_READOUTS.predict(sets, X))
    np.testing.assert_allclose(jax.jacrev(f)(sets[0], X), TWO_READOUTS.jacobian(sets[0], X), atol=1e-13)
    np.testing.assert_array_equal(cqnn.jax.function(MODEL)(MODEL.params, X), MODEL.predict(X))


@pytest.mark.parametrize("source", [NET, MODEL], ids=repr)
@pytest.mark.parametrize("shape", [(2,), (4, 2)])
@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_vmap_agrees_with_a_loop(source, shape, axes):
    f = cqnn.jax.function(source)
    step = jax.value_and_grad(lambda params, X: (f(params, X) ** 2).sum(), (0, 1))
    stacks = getattr(source, "net", source).random_params(1, 3), np.random.default_rng(2).random((3, *shape))

    def pick(index):
        return [stack[0] if axis is None else stack[index] for stack, axis in zip(stacks, axes, strict=True)]

    looped = jax.tree.map(lambda *parts: np.stack(parts), *(step(*pick(index)) for index in range(3)))
    mapped = jax.jit(jax.vmap(step, axes))(*pick(slice(None)))
    for got, expected in zip(jax.tree.leaves(mapped), jax.tree.leaves(looped), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-12)


def test_nested_vmap():
    f, sets = cqnn.jax.function(NET), NET.random_params(seed=1, size=3)
    for transformed, expected in ((f, NET.predict), (jax.grad(f), NET.jacobian)):
        got = jax.vmap(jax.vmap(transformed, (None, 0)), (0, None))(sets, X)
        np.testing.assert_allclose(got, expected(sets, X), atol=1e-13)


def test_a_hybrid_model_trains_in_single_precision():
    rng, f = np.random.default_rng(0), cqnn.jax.function(TWO_READOUTS)
    X = rng.uniform(-1, 1, (64, 3))
    y = np.cos(1.5 * X.sum(1))

    def loss(weights):
        first, params, last, bias = weights
        return ((f(params, X @ first) @ last + bias - y) ** 2).mean()

    def step(index, state):
        return update(index, jax.grad(loss)(weights_of(state)), state)

    begin, update, weights_of = adam(0.03)
    start = [rng.normal(0, 0.5, (3, 2)), TWO_READOUTS.random_params(seed=0), rng.normal(0, 0.5, 2), 0.0]
    with jax.enable_x64(False):
        weights = weights_of(jax.lax.fori_loop(0, 400, step, begin(start)))
        assert loss(weights).dtype == np.float32
        assert loss(weights) < 0.02 * y.var()
    assert not any(map(np.allclose, start, weights))


def test_compositions_of_transforms_match_a_closed_form():
    rng = np.random.default_rng(0)
    sets, rows = rng.normal(size=(3, 3)), rng.normal(size=(3, 4, 2))

    def laplacian(f):
        return lambda params, x: jax.numpy.trace(jax.hessian(f, 1)(params, x))

    def physics_loss(f):
        return lambda params, X: (jax.vmap(laplacian(f), (None, 0))(params, X) ** 2).mean()

    def total(f):
        return lambda params, X: (f(params, X) ** 2).sum()

    cases = [
        lambda f: jax.hessian(f, (0, 1))(sets[0], rows[0, 0]),
        lambda f: jax.jacrev(jax.jacrev(jax.jacfwd(f, 1)), 1)(sets[0], rows[0]),
        lambda f: jax.value_and_grad(physics_loss(f), (0, 1))(sets[0], rows[0]),
        lambda f: jax.vmap(jax.grad(physics_loss(f)))(sets, rows),
        lambda f: jax.vmap(jax.hessian(total(f)), (None, 1))(sets[0], rows),
        lambda f: jax.grad(lambda params: jax.vmap(total(f), (0, None))(params, rows[0]).prod())(sets),
    ]
    for case in cases:
        actual, expected = (
            jax.jit(partial(case, f))() for f in (cqnn.jax.function(WAVES), partial(waves, jax.numpy))
        )
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-11), actual, expected)


def test_shapes_and_bad_input():
    f, params = cqnn.jax.function(NET), NET.random_params(seed=1)
    assert f(params.tolist(), [[1, 2]]) == NET.predict(params, [[1, 2]])
    assert f(params, np.ones((0, 2))).shape == (0,)
    assert cqnn.jax.function(cqnn.QNN(1, 1))(np.ones(3), np.ones(4)).shape == (4,)
    with pytest.raises(ValueError, match=r"X must have shape \(..., 2\); got \(4, 3\)"):
        f(params, np.ones((4, 3)))
    with pytest.raises(ValueError, match="params must have shape"):
        f(params[1:], X)
    with pytest.raises(TypeError, match="real numbers"):
        f(params, X * 1j)


@pytest.mark.parametrize("source", [NET, MODEL], ids=repr)
@pytest.mark.parametrize("transform", ["jacfwd", "jacrev"])
def test_a_batch_of_directions_agrees_with_one_at_a_time(source, transform):
    f, params = cqnn.jax.function(source), getattr(source, "net", source).random_params(seed=1)

    def slope(params, X):
        return jax.jvp(partial(f, params), (X,), (np.ones(X.shape),))[1]

    for function in f, slope:
        outputs, pull_back = jax.vjp(function, params, X)
        rows = [pull_back(unit.reshape(outputs.shape)) for unit in np.eye(outputs.size)]
        jacobians = getattr(jax, transform)(function, (0, 1))(params, X)
        for got, expected in zip(jacobians, zip(*rows, strict=True), strict=True):
            np.testing.assert_allclose(got, np.reshape(expected, got.shape), atol=1e-12)


def test_a_gradient_reuses_the_forward_pass_and_skips_the_inputs():
    engine = RecordingEngine()
    f, params = cqnn.jax.function(TWO_READOUTS, engine), TWO_READOUTS.random_params(seed=1)
    f(params, X).block_until_ready()
    jax.grad(lambda params: (f(params, X) ** 2).sum())(params).block_until_ready()
    assert engine.jobs == ["PREDICT", "FORWARD", "PARAM_VJP"]
