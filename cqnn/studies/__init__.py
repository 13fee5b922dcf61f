"""Teacher–student studies: which networks learn which functions."""

from .seeds import params_by_name
from .study import Study
from .tables import best_restarts, describe, read, summarize

__all__ = ["Study", "best_restarts", "describe", "params_by_name", "read", "summarize"]
