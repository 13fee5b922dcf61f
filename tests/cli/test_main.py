import subprocess
import sys
import warnings

import pytest

from cqnn import cli
from cqnn.cli import info


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_each_command_has_help(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert f"usage: cqnn {command}" in capsys.readouterr().out


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "cqnn", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "cqnn.cli.table_options" in imports
    assert not {"numpy", "cirq", "pandas", "sklearn"} & set(imports)


def test_a_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["fit", "data.csv"])
    assert capsys.readouterr().err == (
        "cqnn: error: the following arguments are required: --target, --out (see cqnn fit --help)\n"
    )


@pytest.mark.filterwarnings("always")
def test_warnings_and_failures_are_one_line_each(capsys, monkeypatch):
    def run(args):
        warnings.warn("slow\ngoing", stacklevel=1)
        raise RuntimeError("job\nfailed")

    monkeypatch.setattr(info, "run", run)
    assert cli.main(["info"]) == 1
    assert capsys.readouterr().err == "cqnn: warning: slow going\ncqnn: error: RuntimeError: job failed\n"
