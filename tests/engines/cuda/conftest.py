import sys
from importlib.util import find_spec

import pytest

from cqnn import engines
from cqnn.engines.cuda import engine, launch
from tests.engines.cuda import host_cupy
from tests.engines.cuda.cases import SMALL_CARD


@pytest.fixture
def gpu():
    """CuPy, where there is a GPU."""
    if not find_spec("cupy") or not (cupy := __import__("cupy")).cuda.is_available():
        pytest.skip("needs a GPU")
    engines._named.cache_clear()  # with its kernels, which another test may have made for a smaller card
    return cupy


@pytest.fixture
def host(monkeypatch):
    """The stand-in for CuPy."""
    if sys.platform != "linux":
        pytest.skip("the stand-in needs Linux")
    monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    engines._named.cache_clear()
    for log in (host_cupy.uploaded, host_cupy.downloaded, host_cupy.launched):
        log.clear()
    yield host_cupy
    engines._named.cache_clear()


@pytest.fixture
def small_card(monkeypatch):
    """Little shared memory and small blocks, so that small states meet each way of launching."""
    monkeypatch.setattr(engine, "Card", lambda _, count: SMALL_CARD._replace(n_processors=count))
    monkeypatch.setattr(launch, "_BLOCK_STATE_BITS", 13)


@pytest.fixture(params=["host", "gpu"])
def cupy(request):
    return request.getfixturevalue(request.param)
