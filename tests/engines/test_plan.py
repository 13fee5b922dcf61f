"""What the planner saves. test_native.py checks that its plans give the right numbers."""

import cirq
import pytest

import cqnn
from cqnn.engines.plan import Target, make_plan
from cqnn.engines.plan.stages import lane_masks
from cqnn.program.pauli import Span


def plan(*shape, **options):
    return make_plan(cqnn.QNN(*shape, **options).program, Target(lane_bits=3, max_narrow_bits=15))


@pytest.mark.parametrize("entangler", ["e2", "cz_ring", "cnot_ring"])
def test_clifford_entanglers_cost_no_rotations(entangler):
    assert plan(3, 4, 1, entangler=entangler, readout="general_sum").n_angles == 2 * 3 * 4


@pytest.mark.parametrize("entangle", ["none", "last"])
def test_qubits_that_no_rotation_connects_are_simulated_alone(entangle):
    split = plan(3, 50, 1, entangle)
    assert (len(split.lone_qubits), split.registers) == (50, [])


def test_only_the_light_cone_is_simulated():
    (register,) = plan(2, 60, 1, readout=cirq.Z(cirq.LineQubit(0))).registers
    assert register.bits <= 4


def test_most_rotations_of_a_shallow_circuit_see_a_small_state():
    ((stage,),) = (register.rotations for register in plan(3, 12, 1).registers)
    assert sum(len(one.flips) << one.bits for one in stage.passes) < 0.25 * (len(stage.ops) << stage.bits)


@pytest.mark.parametrize("entangler", ["e2", "cz_ring", "cnot_ring"])
def test_each_visit_to_a_deep_wide_state_serves_many_rotations(entangler):
    (register,) = plan(40, 22, 1, entangler=entangler).registers
    whole = [len(stage.ops) for stage in register.rotations if stage.bits == register.bits]
    assert sum(whole) > 30 * len(whole)


def test_a_pass_takes_two_rotations_on_each_of_three_qubits():
    ((stage,),) = (register.rotations for register in plan(8, 9, 1, entangler="cz_ring").registers)
    assert {len(one.flips) for one in stage.passes[-10:-1]} == {6}


def test_lanes_take_new_bits_when_every_mask_is_a_flip():
    assert lane_masks(Span([1, 2, 4]), set(range(8)), lane_bits=2) == [8, 16]
