"""Remembering what was made from an object, for as long as that object lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])


def weakly_cached(function: Function) -> Function:
    """Like `functools.cache`, but holds the first argument weakly. A result must not refer to it."""
    results: WeakKeyDictionary[Any, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Any, *arguments: Any) -> Any:
        try:
            return results[owner][arguments]
        except KeyError:
            known = results.setdefault(owner, {})
        return known.setdefault(arguments, function(owner, *arguments))

    return cast(Function, cached)
