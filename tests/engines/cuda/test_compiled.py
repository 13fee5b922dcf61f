"""What NVIDIA's compiler makes of the source, and how a launch uses the card. Neither needs a GPU."""

from itertools import cycle

import pytest

import cqnn
from cqnn.engines.cuda.launch import Card
from cqnn.engines.jobs import JobKind
from tests.engines.cuda.cases import CASES, H100, SMALL_CARD, UNOPTIMISED, compiled, launch_of

KINDS = JobKind.PREDICT, JobKind.FEATURE_GRADIENT, JobKind.VJP, JobKind.JACOBIAN, JobKind.LOSS


@pytest.mark.parametrize(("name", "kind"), list(zip(CASES, cycle(KINDS))))
def test_the_source_compiles_for_the_oldest_card_and_fits_it(small_card, name, kind):
    launch, _, static = compiled(CASES[name][0], kind, SMALL_CARD, "sm_75", UNOPTIMISED)
    assert launch.shared_bytes + static <= SMALL_CARD.shared_bytes


@pytest.mark.parametrize(("n_layers", "kind"), [(8, JobKind.LOSS), (12, JobKind.JACOBIAN)])
def test_a_small_state_stays_in_registers(n_layers, kind):
    launch, local, _ = compiled(cqnn.QNN(n_layers, 4, 2), kind, H100, "sm_90")
    assert launch.in_registers
    assert local < 8 * launch.state_words / 4


@pytest.mark.parametrize("n_processors", [1, 14, 132])
@pytest.mark.parametrize("n_qubits", [14, 18, 26])
def test_a_teams_blocks_can_all_run_at_once(n_qubits, n_processors):
    _, launch = launch_of(cqnn.QNN(2, n_qubits, 1), Card(H100.shared_bytes, n_processors))
    assert launch.team_blocks <= n_processors
    assert 2 * launch.team_blocks > min(n_processors, 2 ** (n_qubits - 14))


@pytest.mark.parametrize("n_qubits", [5, 6, 7, 8, 12])
def test_neighbouring_threads_use_different_banks_of_shared_memory(n_qubits):
    plan, launch = launch_of(cqnn.QNN(3, n_qubits, 1), H100)
    (stage,), team = plan.registers[0].rotations, 1 << launch.team_bits
    for one in stage.passes:
        banks = []
        for lane, rank in (divmod(thread, team) for thread in range(16)):
            if rank < 1 << len(one.steps):
                cursor = one.start
                for group in range(1, rank + 1):
                    cursor ^= one.steps[(group & -group).bit_length() - 1]
                banks.append((lane * launch.state_words + cursor) % 16)
        assert len(set(banks)) == len(banks)
