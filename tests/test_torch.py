import copy
import pickle
from functools import partial

import numpy as np
import pytest

import cqnn
from tests.oracles import WAVES, random_case, waves
from tests.recording import RecordingEngine

torch = pytest.importorskip("torch")

NET = cqnn.QNN(2, 2, 2)
TWO_READOUTS = cqnn.QNN(2, 2, 2, readout=["z_sum", "general_product"])
MAPS = {"input_offset": [1, 2], "input_scale": [3, -4], "output_offset": [5, 6], "output_scale": [7, 0.5]}
MODEL = cqnn.Model(TWO_READOUTS, TWO_READOUTS.random_params(seed=0), **MAPS)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("source", [NET, TWO_READOUTS, MODEL, random_case(0).network()], ids=repr)
def test_gradcheck(source):
    layer = cqnn.torch.QNNLayer(source).double()
    X = torch.rand(2, 3, 2, dtype=torch.float64, requires_grad=True)

    def f(params, X):
        return torch.func.functional_call(layer, {"params": params}, X)

    assert torch.autograd.gradcheck(f, (layer.params, X), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, (layer.params, X), check_fwd_over_rev=True)


def test_outputs_are_the_networks():
    X, params = np.random.default_rng(0).random((5, 2)), NET.random_params(seed=1)
    for start in (params, torch.tensor(params, requires_grad=True)):
        outputs = cqnn.torch.QNNLayer(NET, start)(torch.tensor(X))
        np.testing.assert_array_equal(outputs.detach(), NET.predict(params, X))
    np.testing.assert_array_equal(cqnn.torch.QNNLayer(MODEL)(torch.tensor(X)).detach(), MODEL.predict(X))


@pytest.mark.parametrize(
    ("net", "shape", "expected"),
    [
        (NET, (2,), ()),
        (NET, (0, 2), (0,)),
        (TWO_READOUTS, (4, 3, 2), (4, 3, 2)),
        (cqnn.QNN(1, 1), (5,), (5,)),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_shapes_and_dtypes(net, shape, expected, dtype):
    X = torch.rand(shape, dtype=dtype, requires_grad=True)
    outputs = cqnn.torch.QNNLayer(net)(X)
    outputs.sum().backward()
    assert (outputs.shape, outputs.dtype, X.grad.shape) == (expected, dtype, shape)


def test_a_hybrid_model_trains():
    model = torch.nn.Sequential(
        torch.nn.Linear(3, 2), cqnn.torch.QNNLayer(TWO_READOUTS), torch.nn.Linear(2, 1)
    )
    X = torch.rand(64, 3) * 2 - 1
    y = torch.cos(1.5 * X.sum(1, keepdim=True))
    before, optimizer = copy.deepcopy(model), torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(400):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(X), y)
        loss.backward()
        optimizer.step()
    assert loss < 0.02 * y.var()
    assert not any(map(torch.equal, before.parameters(), model.parameters()))
    before.load_state_dict(model.state_dict())
    assert torch.equal(pickle.loads(pickle.dumps(before))(X), model(X))


def test_function_transforms_match_a_closed_form():
    sets, rows = torch.randn(3, 3, dtype=torch.double), torch.randn(3, 4, 2, dtype=torch.double)
    layer, func = cqnn.torch.QNNLayer(WAVES), torch.func

    def physics_loss(f):
        return lambda params, X: func.vmap(func.hessian(f, 1), (None, 0))(params, X).square().mean()

    cases = [
        lambda f: func.hessian(f, (0, 1))(sets[0], rows[0, 0]),
        lambda f: func.jacrev(func.jacfwd(f, 1))(sets[0], rows[0]),
        lambda f: func.vmap(func.grad(f), (None, 0))(sets[0], rows[0]),
        lambda f: func.vmap(func.grad(physics_loss(f), (0, 1)))(sets, rows),
        lambda f: func.jacfwd(func.jacfwd(f, 1))(sets[0], rows[0]),
    ]
    for case in cases:
        actual = case(lambda params, X: func.functional_call(layer, {"params": params}, X))
        torch.testing.assert_close(actual, case(partial(waves, torch)), atol=1e-11, rtol=0)


def test_a_physics_informed_loss_written_the_usual_way():
    layer, X = cqnn.torch.QNNLayer(NET).double(), torch.rand(7, 2, dtype=torch.double, requires_grad=True)
    (slopes,) = torch.autograd.grad(layer(X).sum(), X, create_graph=True)
    (curvatures,) = torch.autograd.grad(slopes[:, 0].sum(), X, create_graph=True)
    loss = (slopes[:, 1] - curvatures[:, 0]).square().mean()
    loss.backward()
    heat = NET.derivatives([{(0, 1): 1, (2, 0): -1}])
    expected = heat.loss_and_grad(layer.params.detach().numpy(), X.detach().numpy(), np.zeros((7, 1)))
    np.testing.assert_allclose([loss.item(), *layer.params.grad], np.hstack(expected), atol=1e-11)


def test_bad_input():
    layer = cqnn.torch.QNNLayer(NET)
    with pytest.raises(ValueError, match=r"X must have shape \(..., 2\); got \(4, 3\)"):
        layer(torch.rand(4, 3))
    with pytest.raises(ValueError, match="X must be finite"):
        layer(torch.full((1, 2), torch.nan))
    with pytest.raises(TypeError, match=r"X must be a torch\.Tensor"):
        layer(np.ones((1, 2)))
    with pytest.raises(ValueError, match="params must have shape"):
        cqnn.torch.QNNLayer(NET, [1.0])


@pytest.mark.parametrize("net", [NET, TWO_READOUTS], ids=repr)
def test_each_group_learns_at_its_own_rate(net):
    X, start = torch.rand(5, 2, dtype=torch.float64), net.random_params(seed=1)
    plain, grouped = (cqnn.torch.QNNLayer(net, start, grouped=flag) for flag in (False, True))
    grouped = pickle.loads(pickle.dumps(grouped))
    assert torch.equal(grouped(X), plain(X))
    assert [*grouped.state_dict()][:3] == ["groups.omega", "groups.beta", "groups.alpha"]
    rates = {role: 0.1 if role == "omega" else 0.001 for role in grouped.groups}
    optimizer = torch.optim.SGD({"params": part, "lr": rates[role]} for role, part in grouped.groups.items())
    for layer in (plain, grouped):
        layer(X).square().mean().backward()
    optimizer.step()
    expected = start - np.where(net.groups["omega"], 0.1, 0.001) * plain.params.grad.numpy()
    np.testing.assert_allclose(grouped.params.detach(), expected)


def test_a_gradient_reuses_the_forward_pass_and_skips_unwanted_inputs():
    engine = RecordingEngine()
    layer, rows = cqnn.torch.QNNLayer(cqnn.QNN(2, 2, 2), engine=engine), torch.rand(5, 2)
    with torch.no_grad():
        layer(rows)
    layer(rows).sum().backward()
    torch.func.grad(lambda rows: layer(rows).sum())(rows)
    assert engine.jobs == ["PREDICT", "FORWARD", "PARAM_VJP", "FORWARD", "VJP"]
