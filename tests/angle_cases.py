"""Angles that are not linear in their parameters, and a point inside all their domains."""

import cirq
import numpy as np
import sympy

from tests.oracles import Case

a, b, c, x, y = sympy.symbols("a b c x y")
PARAMS = np.array([0.7, 0.45, 0.9])
X = np.random.default_rng(0).uniform(0.1, 0.95, (9, 2))

_COMMON = """
    a*(x - b); exp(a)*x; tanh(a*x); acos(a*x); Mod(5*a, 2); Mod(7*a*x, b); a*b; x/a; x**a; a**x; 2**(a*x)
    exp(-(x - a)**2/b**2); atan2(a*x, b - y); Abs(a - x); Max(a*x, b*y, 0.3); Min(a, x); erf(a*x + b)
    (a*x + b)*(c*y - 1); (a + b)*(b + c)*(x + y)*(x - 1); a*(b*x + c); x*tanh(a*y); (a*x - 1)**5
    c*tanh(b*tanh(a*x + y) + c*atan(x)); sin(a*x)*cos(b*y); tan(a*x); cot(a + x); sec(a*x) + csc(a + y)
    log(a*x) + sqrt(b*y); asin(a*x) + atan(b*y); sinh(a*x) + cosh(b*y)*sech(c); asinh(a*x) + atanh(b*y)
    a*floor(5*b*x) + b*ceiling(3*a*y); a*sign(x - b) + b*Heaviside(y - a); a*gamma(x) + tanh(b*x)
    Piecewise((a*x**2, x < b), (c*y, (y >= a) | (x > c)), (a*b, True)); (a + x)**-1.5
    csch(a + x) - coth(b + y); frac(5*a*x)
"""
_EXOTIC = "gamma(a*x + 1); besselj(1, a*x)*b; LambertW(a)*x + tanh(b*y); erfinv(a*x); sinc(a*x)"
ANGLES, EXOTIC = (
    [sympy.sympify(text) for line in texts.strip().splitlines() for text in line.split(";")]
    for texts in (_COMMON, _EXOTIC)
)


def mixed_case(exotic):
    """Three entangled qubits with every kind of formula. If `exotic`, the kernel lacks one function."""
    q = cirq.LineQubit.range(3)
    last = sympy.gamma(1 + c * y) * sympy.LambertW(a) if exotic else sympy.log(c * y)
    circuit = cirq.Circuit(
        cirq.ry(a * (x - b))(q[0]),
        cirq.rx(sympy.acos(a * x) + b * sympy.sin(y))(q[1]),
        cirq.ry(sympy.Mod(5 * c, 2))(q[2]),
        (cirq.CZ ** sympy.tanh(b * y))(q[0], q[1]),
        (cirq.XX ** (sympy.exp(c) * x))(q[1], q[2]),
        cirq.rx(sympy.exp(-((x - a) ** 2) / b**2) + c)(q[0]),
        cirq.ry(last)(q[1]),
    )
    return Case(circuit, cirq.Z(q[0]) * cirq.X(q[1]) + 0.5 * cirq.Y(q[2]) - cirq.Z(q[1]), [x, y], [a, b, c])


def differences(case, params, rows, step=1e-5):
    """Cirq's derivatives in the parameters (K, P) and the inputs (K, n)."""
    moves = np.hsplit(step * np.eye(len(params) + rows.shape[1]), [len(params)])
    slopes = [
        (case.outputs(params + u, rows + v) - case.outputs(params - u, rows - v)) / (2 * step)
        for u, v in zip(*moves, strict=True)
    ]
    return np.hsplit(np.transpose(slopes), [len(params)])
