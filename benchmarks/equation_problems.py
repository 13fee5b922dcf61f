"""Differential equations with known solutions. `SMOOTH` was fixed before `solve` was written."""

from typing import NamedTuple

import numpy as np
import sympy
from sympy import Eq, airyai, cos, exp, pi, sin, sqrt

x, y, z, t = sympy.symbols("x y z t")
u, v = sympy.symbols("u v", cls=sympy.Function)


class Problem(NamedTuple):
    equations: object
    conditions: list
    domain: dict
    exact: list

    def errors(self, model) -> tuple[float, float]:
        """The root mean square error and the relative L2 error, each of the worst unknown."""
        low, high = np.array(list(self.domain.values()), float).T
        X = np.random.default_rng(1).uniform(low, high, (20_000, len(low)))
        exact = np.column_stack([sympy.lambdify([*self.domain], e, "scipy")(*X.T) for e in self.exact])
        errors = np.sqrt(np.mean((model.predict(X).reshape(exact.shape) - exact) ** 2, axis=0))
        return errors.max(), (errors / np.sqrt(np.mean(exact**2, axis=0))).max()


def matching(expression, exact, *places) -> list:
    """Conditions that `expression`, which is written in u, is at each place what `exact` makes it."""
    (unknown,) = expression.atoms(u)
    value = expression.subs(unknown, exact).doit()
    return [Eq(expression.subs(*place), value.subs(*place)) for place in places]


def dirichlet(equation, exact, domain) -> Problem:
    """The solution's values at the start of t, and on both faces of every other input."""
    faces = [(s, end) for s, ends in domain.items() for end in ends[: 1 if s == t else 2]]
    return Problem(equation, matching(u(*domain), exact, *faces), domain, [exact])


def laplacian(f, *symbols):
    return sum(f.diff(symbol, 2) for symbol in symbols)


def _published() -> dict[str, tuple[Problem, float]]:
    line, strip = {x: (-1, 1)}, {x: (-1, 1), t: (0, 1)}
    f, g, h = u(x, t), u(x, y, z, t), u(x, y)
    decay, ripple = sin(pi * x) * exp(-t), sin(pi * x) * sin(4 * pi * y)
    heat = exp(-3 * pi**2 * t / 10) * sin(pi * x) * sin(pi * y) * sin(pi * z)
    front = x / (t + 1) / (1 + sqrt((t + 1) / exp(12.5)) * exp(25 * x**2 / (t + 1)))
    cube = {x: (0, 1), y: (0, 1), z: (0, 1), t: (0, 2)}
    helmholtz = Eq(laplacian(h, x, y) + h, (1 - 17 * pi**2) * ripple)
    return {
        "u″ + sin 4x = 0": (dirichlet(u(x).diff(x, 2) + sin(4 * x), sin(4 * x) / 16, line), 4.2e-5),
        "Diffusion": (dirichlet(Eq(f.diff(t) - f.diff(x, 2), (pi**2 - 1) * decay), decay, strip), 2.0e-4),
        "Heat in a cube": (dirichlet(Eq(g.diff(t), laplacian(g, x, y, z) / 10), heat, cube), 1.7e-2),
        "Burgers": (dirichlet(Eq(f.diff(t) + f * f.diff(x), f.diff(x, 2) / 100), front, strip), 5.0e-4),
        "Helmholtz": (dirichlet(helmholtz, ripple, {x: (-1, 1), y: (-1, 1)}), 6.7e-2),
    }


def _smooth() -> dict[str, Problem]:
    a, b, w, f, h = u(t), v(t), u(x), u(x, t), u(x, y)
    layer = x + (exp(-200 * x) - exp(-200)) / (1 - exp(-200))
    ringing = exp(-t / 5) * cos(40 * t)
    radius = 1 / sqrt(1 + 24 * exp(-2 * t))
    bump = exp(-((x - 11) ** 2)) * cos(2 * y) + 1 / (x + y - 3)
    pulse = exp(sin(x - 2 * t))
    invasion = (1 + exp(x / sqrt(6) - 5 * t / 6)) ** -2
    return {
        "Stiff pair, rates 1 and 1,000": Problem(
            [Eq(a.diff(t), 998 * a + 1998 * b), Eq(b.diff(t), -999 * a - 1999 * b)],
            [Eq(u(0), 1), Eq(v(0), 0)],
            {t: (0, 1)},
            [2 * exp(-t) - exp(-1000 * t), exp(-1000 * t) - exp(-t)],
        ),
        "Boundary layer of width 0.005": dirichlet(Eq(w.diff(x, 2) / 200 + w.diff(x), 1), layer, {x: (0, 1)}),
        "Damped oscillator, 19 periods": Problem(
            a.diff(t, 2) + 0.4 * a.diff(t) + 1600.04 * a,
            [Eq(u(0), 1), Eq(a.diff(t).subs(t, 0), -0.2)],
            {t: (0, 3)},
            [ringing],
        ),
        "Airy on [−30, 2]": dirichlet(Eq(w.diff(x, 2), x * w), airyai(x), {x: (-30, 2)}),
        "Logistic growth to 10¹⁰, on [1900, 2200]": dirichlet(
            Eq(a.diff(t), 0.03 * a * (1 - a / 1e10)),
            1e10 / (1 + 9 * exp(-0.03 * (t - 1900))),
            {t: (1900, 2200)},
        ),
        "Spiral to a limit cycle": Problem(
            [Eq(a.diff(t), a - 3 * b - a * (a**2 + b**2)), Eq(b.diff(t), b + 3 * a - b * (a**2 + b**2))],
            [Eq(u(0), 0.2), Eq(v(0), 0)],
            {t: (0, 10)},
            [radius * cos(3 * t), radius * sin(3 * t)],
        ),
        "u″ = 2u³ on [100, 104], Robin": Problem(
            Eq(w.diff(x, 2), 2 * w**3),
            [Eq(u(100), 1), *matching(w.diff(x) + 2 * w, 1 / (x - 99), (x, 104))],
            {x: (100, 104)},
            [1 / (x - 99)],
        ),
        "Poisson on [10, 12] × [−5, −4], mixed": Problem(
            Eq(laplacian(h, x, y), laplacian(bump, x, y)),
            [*matching(h, bump, (x, 10), (x, 12), (y, -5)), *matching(h.diff(y), bump, (y, -4))],
            {x: (10, 12), y: (-5, -4)},
            [bump],
        ),
        "Wave on a ring": Problem(
            Eq(f.diff(t, 2), 4 * f.diff(x, 2)),
            [
                *matching(f, pulse, (t, 0)),
                *matching(f.diff(t), pulse, (t, 0)),
                Eq(u(0, t), u(2 * pi, t)),
                Eq(f.diff(x).subs(x, 0), f.diff(x).subs(x, 2 * pi)),
            ],
            {x: (0, 2 * pi), t: (0, 2)},
            [pulse],
        ),
        "Fisher's travelling front": dirichlet(
            Eq(f.diff(t), f.diff(x, 2) + f * (1 - f)), invasion, {x: (-10, 20), t: (0, 5)}
        ),
    }


PUBLISHED = _published()
"""Each with the best error that was found published for a quantum network. The first is an RMSE."""
SMOOTH = _smooth()
