"""Where one kind of job keeps a plan's numbers on a GPU, and how many threads share a sample."""

from typing import NamedTuple, Self

from ..plan import Plan

_THREAD_STATE_WORDS = 512  # the most that one thread simulates alone
_THREAD_STATE_BITS = 6
_THREAD_OWN_WORDS = 1024  # the driver reserves local memory for every thread that could run at once
_UNROLLED_COST = 25_000  # keeps compilation within seconds
_SHARED_RESERVE = 1024  # bytes, for the sums over a block


class Launch(NamedTuple):
    """The constants that csrc/cuda reads, each as kName."""

    block_bits: int
    together: bool
    """Whether a block's threads share one sample."""
    own_words: int
    own_in_workspace: bool
    state_words: int
    states_in_workspace: bool
    workspace_words: int
    """A block's part of device memory."""
    unrolled: bool
    """Whether each pass has code of its own, which keeps the state in registers."""

    @classmethod
    def of(cls, plan: Plan, derivatives: bool, shared_limit: int) -> Self:
        """`shared_limit` is the card's shared memory for one block, in bytes."""
        bits = max((register.bits for register in plan.registers), default=0)
        state_words = sum(
            (2 + register.n_factors if derivatives else 3 if register.n_factors else 1) << register.bits
            for register in plan.registers
        )
        table = plan.table
        own_words = 2 * (table.n_features + plan.n_values + len(plan.registers) + 1)
        own_words += table.n_params + plan.n_angles + plan.longest_product + len(table.terms)
        together = bits > _THREAD_STATE_BITS or state_words > _THREAD_STATE_WORDS
        block_bits = min(max(bits - 5, 5), 9) if together else 5
        own_in_workspace = own_words > _THREAD_OWN_WORDS
        states_in_workspace = together and 8 * state_words > shared_limit - _SHARED_RESERVE
        workspace_words = (own_words << block_bits) * own_in_workspace + state_words * states_in_workspace
        unrolled = not together and plan.cost <= _UNROLLED_COST
        return cls(
            block_bits,
            together,
            own_words,
            own_in_workspace,
            state_words,
            states_in_workspace,
            workspace_words,
            unrolled,
        )

    @property
    def block(self) -> int:
        return 1 << self.block_bits

    @property
    def samples_per_block(self) -> int:
        return 1 if self.together else self.block

    @property
    def shared_bytes(self) -> int:
        return 8 * self.state_words if self.together and not self.states_in_workspace else 0
