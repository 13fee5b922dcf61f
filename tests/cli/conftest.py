import pytest

from cqnn.cli import main


@pytest.fixture
def run(capsys):
    def run(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    def refusal(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (1, "", 1)
        return printed.err

    return refusal
