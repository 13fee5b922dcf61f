"""How many of a GPU's threads share a sample, and where they keep its numbers."""

from typing import NamedTuple, Self

from ..plan import Plan, Register

_WARP_BITS, _BLOCK_BITS = 5, 9  # a multiprocessor has 128 registers for each of 2**9 threads
_THREAD_WORDS = 64  # a thread's part of the shared memory, with that many on a multiprocessor
_BLOCK_STATE_BITS = 15  # a larger state gets several blocks
_SHARED_RESERVE = 2048  # bytes, for the sums over a block
# The most that one thread takes on with the state in registers.
_REGISTER_BITS, _REGISTER_VALUE_WORDS = 5, 224
_UNROLLED_WORDS = 1280  # passes × the state's words; NVRTC gives up unrolling before twice this


class Card(NamedTuple):
    """What a launch needs to know about a GPU."""

    shared_bytes: int
    """The most for one block."""
    n_processors: int


class Launch(NamedTuple):
    """The constants that csrc/cuda reads, each as kName. Sizes in words are for one sample."""

    team_bits: int
    block_bits: int
    blocks_per_processor: int
    """How many the compiler must leave registers for."""
    value_words: int
    state_words: int
    in_registers: bool
    values_on_device: bool
    states_on_device: bool
    workspace_words: int
    """One team's part of device memory."""

    @classmethod
    def of(cls, plan: Plan, derivatives: bool, card: Card) -> Self:
        values, states = _value_words(plan, derivatives), _state_words(plan, derivatives)
        room = (card.shared_bytes - _SHARED_RESERVE) // 8
        if _suits_registers(plan) and values <= min(_REGISTER_VALUE_WORDS, (room >> _WARP_BITS) - 1):
            return cls(0, _WARP_BITS, 1, _staggered(values, 0), states, True, False, False, 0)
        in_block_bits = min(((values + states - 1) // _THREAD_WORDS).bit_length(), _BLOCK_BITS)
        block_bits = max(in_block_bits, _WARP_BITS)
        if in_block_bits < block_bits:
            values, states = _staggered(values, in_block_bits), states and _staggered(states, in_block_bits)
        values_on_device = values > room
        states_on_device = states > room - values * (not values_on_device)
        largest = max((register.bits for register in plan.registers), default=0)
        spread = min(max(largest - _BLOCK_STATE_BITS, 0), card.n_processors.bit_length() - 1)
        workspace = states * states_on_device + (values * values_on_device + plan.n_values << spread)
        return cls(
            team_bits=in_block_bits + spread,
            block_bits=block_bits,
            blocks_per_processor=1 << _BLOCK_BITS - block_bits,
            value_words=values,
            state_words=states,
            in_registers=False,
            values_on_device=values_on_device,
            states_on_device=states_on_device,
            workspace_words=workspace if values_on_device or states_on_device else 0,
        )

    @property
    def block(self) -> int:
        return 1 << self.block_bits

    @property
    def lanes(self) -> int:
        """The samples that a block takes at once."""
        return max(self.block >> self.team_bits, 1)

    @property
    def team_blocks(self) -> int:
        return max(1 << self.team_bits >> self.block_bits, 1)

    @property
    def shared_bytes(self) -> int:
        values = 0 if self.values_on_device else self.value_words
        states = 0 if self.in_registers or self.states_on_device else self.state_words
        return 8 * self.lanes * (values + states)


def _value_words(plan: Plan, derivatives: bool) -> int:
    """`Layout::size`, which a static_assert checks."""
    values = (1 + derivatives) * plan.n_values + plan.n_angles - plan.n_tangents
    return 2 * plan.table.n_features + 1 + plan.table.n_nodes + values + plan.longest_product


def _state_words(plan: Plan, derivatives: bool) -> int:
    """Likewise `state_words`."""
    return sum(
        (2 + register.n_factors if derivatives else 3 if register.n_factors else 1) << register.bits
        for register in plan.registers
    )


def _suits_registers(plan: Plan) -> bool:
    match plan.registers:
        case [Register(bits, n_factors=0, rotations=[stage], measurements=[_])]:
            return bits <= _REGISTER_BITS and len(stage.passes) << bits <= _UNROLLED_WORDS
        case _:
            return False


def _staggered(words: int, in_block_bits: int) -> int:
    """Rounded up to an odd multiple of the team, so that a warp's lanes use different memory banks."""
    return (-(-words >> in_block_bits) | 1) << in_block_bits
