import gc

import pytest

import cqnn


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was_found_even_by_an_error(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        cqnn.QNN(2, 2).cost()
        with pytest.raises(ValueError, match="entangler"):
            cqnn.QNN(2, 2, entangler="none")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
