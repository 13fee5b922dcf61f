from decimal import Decimal

import pytest

from cqnn import QNN, cli, save


def test_a_network_by_its_shape(capsys):
    assert cli.main(["count", "--layers", "3", "--qubits", "2"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "harmonics: 363",
        "parameters: 18",
        "gamma: 20.1667",
        "bound: 3^6 = 729",
        "the paper's upper bound: 405",
    ]


def test_a_count_of_thousands_of_digits_prints_in_full(capsys):
    assert (
        cli.main(["count", "-L", "96", "-Q", "96", "--entangle", "none", "--readout", "general_product"]) == 0
    )
    assert Decimal(capsys.readouterr().out.split()[1]) == 3 ** (96 * 96)


def test_a_saved_model(capsys, tmp_path):
    net = QNN(2, 1, frequencies="unit")
    save(net, tmp_path / "model.json", net.random_params(seed=0))
    assert cli.main(["count", str(tmp_path / "model.json")]) == 0
    assert capsys.readouterr().out.startswith("harmonics: 5\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-L", "2"], "both --layers and --qubits"),
        (["model.json", "-Q", "2"], "--qubits must be left out"),
        (["-L", "2", "-Q", "2", "--readout", "z"], "readout must be one of"),
        (["-L", "30", "-Q", "30"], "fourier.bound"),
    ],
)
def test_failures_are_one_line(capsys, arguments, message):
    assert cli.main(["count", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
