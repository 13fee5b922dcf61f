"""`help()` is a manual: each public name has a short signature, says what it returns, and has an example."""

import doctest
import inspect
import re
from importlib.util import find_spec
from operator import attrgetter

import matplotlib.pyplot as plt
import pytest

import cqnn
from cqnn.engines.kernel import KernelEngine
from cqnn.engines.shift import ForwardEngine

EXTRAS = {
    "torch.QNNLayer": "torch",
    "jax.function": "jax",
    "CudaEngine": "cupy",
    "IBMEngine": "qiskit_aer",
    "QsimEngine": "qsimcirq",
}
ENGINE_CONTRACT = {*dir(KernelEngine), *dir(ForwardEngine), "states"}  # networks call these, and users do not


def public_names(home, prefix=""):
    for name in getattr(home, "__all__", dir(home)):
        value = getattr(home, name)
        if home is cqnn and inspect.ismodule(value):
            yield from public_names(value, f"{name}.")
        elif callable(value) and not name.startswith("_"):
            yield prefix + name


NAMES = [*public_names(cqnn), "torch.QNNLayer", "jax.function"]


def entries(name):
    """The public object, and then a class's own public methods."""
    if name.startswith(("torch.", "jax.")):
        pytest.importorskip(EXTRAS[name])
    value = attrgetter(name)(cqnn)
    if not inspect.isclass(value):
        return [value]
    hidden = ENGINE_CONTRACT if issubclass(value, cqnn.engines.Engine) else set()
    members = [getattr(value, m) for m in vars(value).keys() - hidden if m == "__call__" or m[0] != "_"]
    return [value, *(m for m in members if inspect.isroutine(m) and m.__module__ == value.__module__)]


def has_section(entry, title):
    return f"\n{title}\n{'-' * len(title)}\n" in inspect.cleandoc(entry.__doc__ or "")


def is_error(entry):
    return inspect.isclass(entry) and issubclass(entry, Exception)


@pytest.mark.parametrize("name", NAMES)
def test_it_says_what_it_returns(name):
    for entry in entries(name):
        assert entry.__doc__, entry
        if inspect.isroutine(entry) and inspect.signature(entry).return_annotation not in (None, "None"):
            assert has_section(entry, "Returns"), entry


@pytest.mark.parametrize("name", NAMES)
def test_its_signatures_hide_numpys_type_internals(name):
    for entry in entries(name):
        if not is_error(entry):
            assert not re.search(r"numpy\.(_typing|dtype)", str(inspect.signature(entry))), entry


@pytest.mark.parametrize("name", NAMES)
def test_it_has_an_example(name):
    entry = entries(name)[0]
    assert is_error(entry) or (has_section(entry, "Examples") and ">>> " in entry.__doc__)


@pytest.mark.parametrize("name", NAMES)
def test_its_examples_run_with_nothing_imported(name, tmp_path, monkeypatch):
    if name in EXTRAS and not find_spec(EXTRAS[name]):
        pytest.skip(f"needs {EXTRAS[name]}")
    if name == "CudaEngine" and not __import__("cupy").cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False)
    for entry in entries(name):
        if "pennylane as qml" in (entry.__doc__ or "") and not find_spec("pennylane"):
            continue
        runner.run(
            doctest.DocTestParser().get_doctest(entry.__doc__ or "", {}, entry.__qualname__, None, None)
        )
    plt.close("all")
    assert runner.failures == 0
