"""Finding what a call would ask of an engine, without running it."""

from collections.abc import Callable
from typing import Any

from ..._support.validation import Array
from ...program import Program
from ..base import Estimate
from ..shift import ForwardEngine, SlotRows


def first_request(call: Callable[..., Any]) -> tuple[Program, SlotRows] | None:
    """The program and the rows that `call(engine=...)` measures first, if it measures any."""
    try:
        call(engine=_Rehearsal())
    except _Request as request:
        program, rows = request.args
        return program, rows
    return None


class _Request(BaseException):
    """It ends the planned method, which would otherwise go on to use, print or save made-up values."""


class _Rehearsal(ForwardEngine):
    def expectations(self, program: Program, slots: Array) -> Estimate:
        return self.measure(program, SlotRows(program, slots))

    def measure(self, program: Program, rows: SlotRows) -> Estimate:
        raise _Request(program, rows)
