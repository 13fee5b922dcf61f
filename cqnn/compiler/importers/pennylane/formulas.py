"""Arrays of formulas, which a QNode takes in place of numbers. No number can be read out of them."""

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from traceback import walk_stack
from typing import Any, NoReturn

import autoray
import numpy as np
import pennylane as qml
import sympy

_SAME_NAME = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2 exp log sqrt erf sign floor"
_COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in _SAME_NAME.split()},
    **{f"arc{name[1:]}": getattr(sympy, name) for name in _SAME_NAME.split() if name.startswith("a")},
    **{name: getattr(operator, short) for short, long in _COMPARISONS.items() for name in (short, long)},
    **dict.fromkeys(["eq", "equal"], sympy.Eq),
    **dict.fromkeys(["ne", "not_equal"], sympy.Ne),
    **dict.fromkeys(["abs", "absolute", "fabs"], sympy.Abs),
    **dict.fromkeys(["expit", "sigmoid", "logistic"], lambda a: 1 / (1 + sympy.exp(-a))),
    **dict.fromkeys(
        ["clip", "clamp"], lambda a, min=-sympy.oo, max=sympy.oo: sympy.Min(sympy.Max(a, min), max)
    ),
    **dict.fromkeys(["add", "add_any"], operator.add),
    **dict.fromkeys(["sub", "subtract"], operator.sub),
    **dict.fromkeys(["mul", "multiply"], operator.mul),
    **dict.fromkeys(["div", "divide"], operator.truediv),
    **dict.fromkeys(["neg", "negative"], operator.neg),
    **dict.fromkeys(["pow", "power"], lambda a, b: a ** (int(b) if b.is_Float and b % 1 < 1e-300 else b)),
    "remainder": sympy.Mod,
    "maximum": sympy.Max,
    "minimum": sympy.Min,
    "ceil": sympy.ceiling,
    "square": lambda a: a**2,
    "rsqrt": lambda a: 1 / sympy.sqrt(a),
    "log1p": lambda a: sympy.log(1 + a),
    "log2": lambda a: sympy.log(a, 2),
    "log10": lambda a: sympy.log(a, 10),
    "expm1": lambda a: sympy.exp(a) - 1,
    "exp2": lambda a: 2**a,
    "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
    "deg2rad": lambda a: a * np.pi / 180,
    "relu": lambda a, inplace=False: sympy.Max(a, 0),
    "softplus": lambda a: sympy.log(1 + sympy.exp(a)),
    "where": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)),
    # Symbols stand for real numbers, but do not say so: Cirq would lose track of them.
    "conjugate": lambda a: a.xreplace({sympy.I: -sympy.I}),
    "real": lambda a: ((a + a.xreplace({sympy.I: -sympy.I})) / 2).expand() if a.has(sympy.I) else a,
    "imag": lambda a: ((a - a.xreplace({sympy.I: -sympy.I})) / (2 * sympy.I)).expand(),
}
"""Elementwise functions, by their names in NumPy, SciPy, PyTorch and JAX."""

_TORCH_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "cat": np.concatenate,
    "flatten": np.ravel,
    "unsqueeze": np.expand_dims,
    "linear": lambda x, weight, bias=None: x @ weight.T + (0 if bias is None else bias),
}


def expression(value: Any) -> Any:
    """The sympy form of one formula or number, from any framework."""
    if isinstance(value, Formula):
        return value.expression
    if hasattr(value, "item"):
        return expression(value.item())
    return sympy.sympify(value, strict=True)


def applied(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A function of sympy expressions, entry by entry."""

    def entry(*entries: Any) -> Formula:
        return Formula(function(*map(expression, entries), **options))

    return Formulas.of(np.frompyfunc(entry, len(arguments), 1)(*map(plain, arguments)))


def symbols(names: Sequence[str], shape: tuple[int, ...]) -> Any:
    return Formulas.of(np.array([Formula(sympy.Symbol(name)) for name in names], object).reshape(shape))


def plain(value: Any) -> Any:
    """A value, or a list of them, with bare NumPy arrays for those of other kinds."""
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if type(value).__module__.startswith("torch") and hasattr(value, "numpy"):
        return value.numpy(force=True)
    return np.asarray(value) if hasattr(value, "__array__") else value


def _torch_function(_: Any, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
    name, options = function.__name__.strip("_"), options or {}
    if name in FUNCTIONS:
        return applied(FUNCTIONS[name], *arguments, **options)
    options = {"axis" if key == "dim" else key: plain(value) for key, value in options.items()}
    return Formulas.of((_TORCH_IN_NUMPY.get(name) or getattr(np, name))(*plain(arguments), **options))


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Formula", *others: Any) -> Any:
        if any(hasattr(other, "__array__") and not np.isscalar(other) for other in others):
            return applied(FUNCTIONS[name], *((*others, self) if reflected else (self, *others)))
        operands = [self.expression, *map(expression, others)]
        return Formula(FUNCTIONS[name](*(reversed(operands) if reflected else operands)))

    return method


def _is_a_transforms_shortcut() -> bool:
    """Whether a PennyLane transform is asking `allclose`, as they do to drop a gate that turns by 0."""
    calls = [(frame.f_globals.get("__name__", ""), frame.f_code.co_name) for frame, _ in walk_stack(None)]
    return any(
        function == "allclose" and caller.startswith("pennylane.transforms.")
        for (_, function), (caller, _) in pairwise(calls)
    )


class Formula:
    """One entry. NumPy computes `np.sin` of an array of objects by calling `sin` on each."""

    requires_grad = True  # so that PennyLane takes no shortcut that depends on a value
    __torch_function__ = classmethod(_torch_function)

    def __init__(self, expression: Any) -> None:
        self.expression = expression

    __add__, __radd__ = _method("add"), _method("add", reflected=True)
    __sub__, __rsub__ = _method("sub"), _method("sub", reflected=True)
    __mul__, __rmul__ = _method("mul"), _method("mul", reflected=True)
    __truediv__, __rtruediv__ = _method("div"), _method("div", reflected=True)
    __pow__, __rpow__ = _method("pow"), _method("pow", reflected=True)
    __mod__, __rmod__ = _method("remainder"), _method("remainder", reflected=True)
    __neg__, __abs__ = _method("neg"), _method("abs")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_method, ["lt", "le", "gt", "ge", "eq", "ne"])
    real, imag = property(_method("real")), property(_method("imag"))

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return _method(name).__get__(self)

    def astype(self, _: Any) -> "Formula":
        return self

    def __bool__(self) -> bool:
        if not self.expression.free_symbols:
            return bool(self.expression)
        if _is_a_transforms_shortcut():
            return False
        raise TypeError(f"it branches on {self}, and a network has one circuit for all values")

    def __float__(self) -> NoReturn:
        raise TypeError(f"it needs {self} as a plain number")

    __int__ = __index__ = __complex__ = __float__

    def __repr__(self) -> str:
        return str(self.expression)


class Formulas(qml.numpy.tensor):  # type: ignore[misc]
    """An array of them, which adds the functions that NumPy cannot compute on objects."""

    __torch_function__ = classmethod(_torch_function)

    @classmethod
    def of(cls, values: Any) -> Any:
        if isinstance(values, list | tuple):
            return type(values)(map(cls.of, values))
        array = np.asarray(values)
        return cls(array) if array.dtype == object else values

    def __getitem__(self, index: Any) -> Any:
        return Formulas.of(np.asarray(self)[index])

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc.__name__ in FUNCTIONS and not options:
            return applied(FUNCTIONS[ufunc.__name__], *inputs)
        options = {key: plain(value) for key, value in options.items()}
        return Formulas.of(getattr(ufunc, method)(*plain(inputs), **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in ("where", "real", "imag"):
            return applied(FUNCTIONS[function.__name__], *arguments)
        return Formulas.of(super().__array_function__(function, types, arguments, options))

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS:
            raise AttributeError(f"an array of formulas has no attribute {name!r}")
        return lambda *others, **options: applied(FUNCTIONS[name], self, *others, **options)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return self if np.dtype(dtype).kind in "fcO" else np.asarray(self).astype(dtype)


for _kind in (Formula, Formulas):
    autoray.register_backend(_kind, "autograd")  # `qml.math` then calls `pennylane.numpy` on them
