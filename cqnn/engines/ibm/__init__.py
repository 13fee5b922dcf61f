"""IBM's devices, and local simulations of them, as an engine."""

from .backends import DeviceError as DeviceError
from .engine import BudgetError as BudgetError
from .engine import IBMEngine as IBMEngine
from .jobs import JobPlan as JobPlan
from .record import RecordError as RecordError
