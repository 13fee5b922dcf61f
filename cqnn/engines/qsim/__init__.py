"""Google's qsim as an engine."""

from .engine import QsimEngine as QsimEngine
