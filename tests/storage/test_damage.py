"""A damaged file gives a ValueError that names it: never a crash, a hang or another model."""

import contextlib
import copy
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cqnn
from cqnn.storage import envelope, expressions, fingerprint

FIXTURES = Path(__file__).parents[1] / "data" / "models" / "format-1"
TEXTS = {name: (FIXTURES / f"{name}.json").read_bytes() for name in ("circuit", "regressor")}
TEXTS |= {
    name: (FIXTURES.with_name("format-2") / f"{name}.json").read_bytes()
    for name in ("noisy", "classifier", "formulas", "derivatives", "twin")
}
PROGRAM = ("content", "model", "network", "program")
DELETE = object()

fuzz = settings(max_examples=400, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "model.json"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return cqnn.load(path)

    return load


def edited(name, place, value, sealed=False):
    """A fixture with one value replaced. Unless `sealed`, it has no checksum to give the change away."""
    document = parent = json.loads(TEXTS[name])
    document["sha256"] = document["sha256"] if sealed else None
    for key in place[:-1]:
        parent = parent[key]
    if value is DELETE:
        del parent[place[-1]]
    else:
        parent[place[-1]] = copy.deepcopy(value)
    return document


def places(node, place=()):
    """Every key of a document, with the first three and last items of each list."""
    if isinstance(node, dict | list):
        for key in (
            node if isinstance(node, dict) else sorted({*range(len(node))[:3], *range(len(node))[-1:]})
        ):
            yield (*place, key)
            yield from places(node[key], (*place, key))


PLACES = [(name, place) for name, text in TEXTS.items() for place in places(json.loads(text))]
LEAVES = st.sampled_from([None, True, 0, 1, 2, 3, -1, 2**31, 10**400, "X", "Pow", "Input", "", "\ud800"])
VALUES = st.just(DELETE) | st.recursive(
    LEAVES | st.floats(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("slot"), inner)
)


def state(source):
    model = getattr(source, "model_", source)
    arrays = [value for value in (*vars(model).values(), *vars(source).values()) if type(value) is np.ndarray]
    return fingerprint(model), repr(source), [array.tolist() for array in arrays]


@fuzz
@given(
    name=st.sampled_from(list(TEXTS)), at=st.floats(0, 1), cut=st.integers(0, 4), new=st.binary(max_size=2)
)
def test_changed_bytes(load, name, at, cut, new):
    text = TEXTS[name]
    start = int(at * len(text))
    with contextlib.suppress(ValueError):
        assert state(load(text[:start] + new + text[start + cut :])) == state(load(text))


@fuzz
@given(where=st.sampled_from(PLACES), value=VALUES)
def test_changed_values(load, where, value):
    with contextlib.suppress(ValueError):
        assert state(load(edited(*where, value, sealed=True))) == state(load(TEXTS[where[0]]))


@settings(fuzz, max_examples=800)
@given(where=st.sampled_from(PLACES), value=VALUES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_whatever_loads_without_a_checksum_runs(load, where, value):
    with contextlib.suppress(ValueError):
        source = load(edited(*where, value))
        model = getattr(source, "model_", source)
        X = np.full((3, model.net.n_inputs), 0.5)
        assert model.net.jacobian(model.params, X).shape[:-1] == model.predict(X).shape


def test_every_digit_is_guarded(load):
    text = TEXTS["circuit"]
    start = text.index(b'"params"')
    for at in (at for at in range(start, start + 200) if text[at] in b"12345678"):
        changed = text[:at] + bytes([text[at] + 1]) + text[at + 1 :]
        if json.loads(changed) != json.loads(text):
            with pytest.raises(ValueError, match="checksum does not match"):
                load(changed)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (TEXTS["circuit"][:-20], "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"\x80\x04\x95 a pickle", "not JSON"),
        ({"version": 1}, "not a cqnn model"),
        ({"format": "cqnn-model", "version": 99, "more": 1}, "version 99, newer .* upgrade cqnn"),
        (edited("circuit", ("content", "model", "params"), DELETE), "missing required field `params`"),
        (edited("circuit", ("content", "model", "params"), [1.0]), "params must have shape"),
        (edited("circuit", ("content", "model", "params", 0), np.nan), "damaged"),
        (edited("circuit", (*PROGRAM, "slots", "param", 0), 2**30), "listed slots, parameters"),
        (edited("circuit", (*PROGRAM, "moments", 0, 0), ["rotation", [99], "X", 0]), "listed qubits"),
        (edited("circuit", (*PROGRAM, "moments", 0, 0), ["rotation", [0], "X", 2**30]), "exactly once"),
        (edited("circuit", (*PROGRAM, "unitaries", 0, "real", 0), 0.25), "must be unitary"),
        (edited("circuit", (*PROGRAM, "unitaries", 0, "arguments", 0), 1e308), ""),
        (edited("noisy", (*PROGRAM, "channels", 0, "real", 0), 0.25), "must preserve the trace"),
        (edited("noisy", (*PROGRAM, "channels"), []), "one of those listed"),
        (edited("noisy", (*PROGRAM[:-1], "circuit", "moments", 0), DELETE), "the program's moments"),
        (edited("regressor", ("content", "regressor", "settings", "__class__"), 1), "no setting"),
        (edited("regressor", ("content", "regressor", "prior_std"), []), "prior_std must have shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_messages(load, content, message):
    with pytest.raises(ValueError, match=f"cannot load .*model.json: .*{message}"):
        load(content)


NINE = ["Rational", 9, 1]


@pytest.mark.parametrize(
    "tree",
    [
        "print('ran')",
        ["sin", "print('ran')"],
        ["sympify", "print('ran')"],
        ["Input", 7],
        ["sin", 10**400],
        ["Rational", 10**400, 1],
        ["sin", 1.0, 2.0],
        ["Add", 1.0, ["BooleanTrue"]],
        ["Pow", NINE, ["Pow", NINE, ["Pow", NINE, NINE]]],
        ["exp", ["Mul", ["Rational", 10**12, 1], ["log", NINE]]],
        ["gamma", ["Rational", 10**12, 1]],
        ["acsc", ["Rational", 0, 1]],
        ["Pow", 0.7, ["cosh", 1e9]],
        ["besselj", 1e300, 1e300],
        ["Mul", ["Input", 0], ["Pow", 0.0, -1.0]],
        json.loads('["sin",' * 200 + "1.0" + "]" * 200),
    ],
    ids=lambda tree: str(tree)[:30],
)
def test_expressions_are_listed_operations_of_bounded_cost(load, capsys, tree):
    with pytest.raises(ValueError, match=r"listed operation|cannot take|too large|nested"):
        load(edited("circuit", (*PROGRAM, "slots", "nonlinear", 0), tree))
    assert not capsys.readouterr().out


TREES = st.recursive(
    st.sampled_from(
        [["Input", 0], 0.0, -1.0, 1e300, NINE, ["Rational", 0, 1], ["Rational", 10**30, 1], ["NaN"]]
    ),
    lambda inner: st.builds(
        lambda name, arguments: [name, *arguments],
        st.sampled_from(sorted(expressions._OPERATIONS)),
        st.lists(inner, min_size=1, max_size=2),
    ),
    max_leaves=3,
)


@settings(fuzz, max_examples=300)
@given(tree=TREES)
def test_any_expression_runs_or_is_a_value_error(load, tree):
    with contextlib.suppress(ValueError):
        model = load(edited("circuit", (*PROGRAM, "slots", "nonlinear", 0), tree))
        X = np.full((1, model.net.n_inputs), 0.5)
        assert np.isfinite(model.predict(X)).all()
        model.net.input_gradient(model.params, X)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_save_the_file_again(load, encoding):
    text = json.dumps(json.loads(TEXTS["circuit"]), indent=2, sort_keys=True, ensure_ascii=False)
    text = text.replace("\n", "\r\n").replace(".0,", ",").replace("-0,", "-0.0,")
    assert state(load(text.encode(encoding))) == state(load(TEXTS["circuit"]))


def test_size_limit(load, monkeypatch, tmp_path):
    model = load(TEXTS["circuit"])
    monkeypatch.setattr(envelope, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="a model file may hold"):
        load(TEXTS["circuit"])
    with pytest.raises(ValueError, match="a model file may hold"):
        cqnn.save(model, tmp_path / "large.json")
    assert not list(tmp_path.iterdir())
