"""The network that users build, run and differentiate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._support import validation as check
from ._support.inputs import Inputs
from ._support.lazy import cirq
from ._support.seeds import generator
from ._support.validation import Array
from .architectures import FREQUENCIES, Architecture, Entangler, fixed_frequencies, layered_program
from .compiler import Symbols, compile_circuit
from .compiler.readouts import Observables, given_back
from .engines import Engine, EngineLike, Estimate, resolve
from .engines.hessians import loss_hessian, loss_hvp
from .engines.native import Cost, cost_of, warm_loss_and_grad
from .engines.states import probabilities, states
from .program import Program
from .program.outcomes import qubit_indices, with_outcomes
from .program.pauli import Matrix
from .program.readouts import weight_slots
from .program.taylor import Orders, differentiated, read_orders

_named_program = lru_cache(maxsize=32)(layered_program)


class QNN:
    """A data re-uploading network. It holds no parameter values, and never changes.

    Methods take `params` as (n_params,), or as (R, n_params) to add a first axis R to each result, and `X`
    as (K, n_inputs). A list of m readouts adds an axis m after K. Shapes show those two axes in brackets.

    Parameters
    ----------
    n_layers, n_qubits, n_inputs
        The paper's L, Q and n.
    entangle
        The layers that end with the entangler: "all" (A1), "none" (A0) or "last".
    encoding
        "x" for Ry(2α) then Rx(2(ω·x + β)); "y" for Ry(2(ω·x + β)) then Rx(2α).
    readout
        "{x,y,z,general}_{sum,product}", Cirq's Pauli sums and projectors, a Hermitian matrix, a
        `cqnn.Observable`, or a list of those. Each symbol in their weights becomes a parameter.
    absolute
        Whether the output is |⟨M⟩| (Eq. 4) instead of ⟨M⟩.
    entangler
        "e2", "cz_ring", "cnot_ring", "xy" (a trainable E2), or a function from the qubits to Cirq
        operations. Each symbol in those becomes one parameter per entangling layer.
    frequencies
        "trainable", or the values of ω, as a number or with shape (L, Q, n) or (L, Q). With "unit" and
        "ternary", encoding gate g takes input g mod n alone, with ω = 1/2 (the usual Rx(x)) or 3^(g div n)/2.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=3, n_qubits=2)
    >>> net.n_params
    18
    >>> net.predict(net.random_params(seed=0), [[0.1], [0.2], [0.3]]).shape
    (3,)
    """

    program: Program
    architecture: Architecture | None
    """The constructor's arguments, or None for a network from `from_cirq` or `bind`."""

    def __init__(
        self,
        n_layers: int,
        n_qubits: int,
        n_inputs: int = 1,
        entangle: str = "all",
        encoding: str = "x",
        readout: Observables = "z_sum",
        *,
        absolute: bool = False,
        entangler: str | Entangler = "e2",
        frequencies: str | ArrayLike = "trainable",
    ) -> None:
        if isinstance(frequencies, str):
            check.option("frequencies", frequencies, FREQUENCIES)
        names = [
            choice if isinstance(choice, str) else "custom" for choice in (readout, entangler, frequencies)
        ]
        self.architecture = shape = Architecture(n_layers, n_qubits, n_inputs, entangle, encoding, *names)
        build: Callable[..., Program] = layered_program if "custom" in names[:2] else _named_program
        self.program = build(shape, readout, entangler, check.flag("absolute", absolute))
        if shape.frequencies != "trainable":
            self.program = self.bind(self.groups["omega"], fixed_frequencies(shape, frequencies)).program

    @classmethod
    def from_cirq(
        cls,
        circuit: cirq.AbstractCircuit,
        observable: Observables = "z_sum",
        inputs: Symbols = (),
        params: Symbols = (),
        *,
        absolute: bool = False,
    ) -> Self:
        """Wrap your own circuit. `inputs` and `params` list its symbols, in the order that arrays use.

        An angle may be any differentiable expression of those symbols, such as `a*(x - b)` or `tanh(w*x)`.
        `observable` is anything that `readout=` takes. The circuit may have channels, resets and measurements
        that nothing reads. Final measurements are dropped.

        Returns
        -------
        QNN

        Examples
        --------
        >>> import cirq, cqnn, sympy
        >>> w, x = sympy.symbols("w x")
        >>> net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(w * x)(cirq.q(0))), inputs=[x], params=[w])
        >>> net.predict([2.0], [[0.5]]).round(4)  # cos(w·x)
        array([0.5403])
        """
        return cls.from_program(compile_circuit(circuit, observable, inputs, params, absolute=absolute))

    @classmethod
    def from_pennylane(cls, qnode: Any, weights_shape: int | tuple[int, ...], n_inputs: int) -> Self:
        """Import a QNode that is called as `qnode(weights, x)` and returns `expval` or `probs`.

        Returns
        -------
        QNN
            Its parameters are `weights.ravel()`, and its qubits are the device's wires, in their order.

        Examples
        --------
        >>> import cqnn, pennylane as qml
        >>> @qml.qnode(qml.device("default.qubit"))
        ... def circuit(weights, x):
        ...     qml.RX(weights[0] * x[0] + weights[1], wires=0)
        ...     return qml.expval(qml.Z(0))
        >>> cqnn.QNN.from_pennylane(circuit, 2, 1).predict([2.0, 0.0], [[0.5]]).round(4)
        array([0.5403])
        """
        from .compiler.importers.pennylane.qnodes import compile_qnode  # PennyLane is optional

        return cls.from_program(compile_qnode(qnode, weights_shape, n_inputs))

    @classmethod
    def from_qiskit(
        cls,
        circuit: Any,
        observable: Any = "z_sum",
        inputs: Any = (),
        params: Any = None,
        *,
        absolute: bool = False,
    ) -> Self:
        """Wrap a Qiskit circuit. Its qubit i becomes `cirq.LineQubit(i)`.

        Parameters
        ----------
        observable
            A `SparsePauliOp`, `SparseObservable`, `Pauli`, label, `Operator` or matrix, all in Qiskit's order
            of qubits. Or what `readout=` takes, or a list of any of those.
        inputs, params
            Parameters, parameter vectors or their names, in the order that arrays use. By default, `params`
            are all but the inputs, in the order of `circuit.parameters`, and then the observable's own.

        Returns
        -------
        QNN

        Examples
        --------
        >>> import cqnn
        >>> from qiskit.circuit.library import real_amplitudes, zz_feature_map
        >>> features, ansatz = zz_feature_map(2), real_amplitudes(2, reps=1)
        >>> net = cqnn.QNN.from_qiskit(features.compose(ansatz), "IZ", features.parameters, ansatz.parameters)
        >>> net.input_names, net.n_params
        (['x[0]', 'x[1]'], 4)
        """
        from .compiler.importers.qiskit import translated  # Qiskit is slow to import

        return cls.from_cirq(*translated(circuit, observable, inputs, params), absolute=absolute)

    @classmethod
    def from_qasm(
        cls,
        text: str | bytes | Path,
        observable: Any = "z_sum",
        inputs: Any = (),
        params: Any = None,
        *,
        absolute: bool = False,
    ) -> Self:
        """Wrap OpenQASM 2 or 3. Its registers follow one another on `cirq.LineQubit`s.

        Parameters
        ----------
        text
            The program, or a `pathlib.Path`. Only a path may include other files, from its own folder.
        observable
            As in `from_qiskit`.
        inputs, params
            The names of its `input` variables, in the order that arrays use. By default, `params` are all but
            the inputs, in the order of their declaration.

        Returns
        -------
        QNN

        Examples
        --------
        >>> import cqnn
        >>> text = "OPENQASM 3; input float x; input float w; qubit q; rx(w * x) q;"
        >>> cqnn.QNN.from_qasm(text, "Z", inputs=["x"], params=["w"]).predict([2.0], [[0.5]]).round(4)
        array([0.5403])
        """
        from .compiler.importers.qasm import translated

        return cls.from_cirq(*translated(text, observable, inputs, params), absolute=absolute)

    @classmethod
    def from_program(cls, program: Program, architecture: Architecture | None = None) -> Self:
        """Wrap a compiled program.

        Returns
        -------
        QNN
        """
        net = cls.__new__(cls)
        net.program, net.architecture = program, architecture
        return net

    @property
    def qubits(self) -> tuple[cirq.Qid, ...]:
        """The Cirq qubits, in order."""
        return self.program.qubits

    @property
    def n_qubits(self) -> int:
        """The number of qubits, Q."""
        return self.program.n_qubits

    @property
    def n_inputs(self) -> int:
        """The number of columns of X."""
        return self.program.n_inputs

    @property
    def n_params(self) -> int:
        """The length of a parameter vector."""
        return self.program.n_params

    @property
    def param_names(self) -> list[str]:
        """The parameters' names, in the order of a parameter vector."""
        return list(self.program.param_names)

    @property
    def input_names(self) -> list[str]:
        """The inputs' names, in the order of X's columns."""
        return list(self.program.input_names)

    @cached_property
    def inputs(self) -> Inputs:
        """The names and kinds of the columns that X must have."""
        return Inputs.of_numbers(self.program.input_names)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """One sample's output shape: (), or (m,) for a list of m readouts."""
        return (len(self.program.readouts),) if self.program.readout_axis else ()

    @property
    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """A boolean mask for each role: "omega", "beta", "alpha", "readout" and "entangler"."""
        return {role: mask.copy() for role, mask in self.program.groups.items()}

    def random_params(
        self, seed: Any = None, size: int | None = None, low: float = -np.pi / 2, high: float = np.pi / 2
    ) -> Array:
        """Uniform draws between `low` and `high`. `seed` is anything that NumPy's `default_rng` takes.

        Returns
        -------
        ndarray (n_params,), or (size, n_params)
        """
        if check.number("low", low) > check.number("high", high):
            raise ValueError(f"low must not exceed high; got {low} and {high}")
        sets = () if size is None else (check.integer("size", size, minimum=0),)
        return generator(seed).uniform(low, high, (*sets, self.n_params))

    def bind(self, mask: ArrayLike, values: ArrayLike) -> Self:
        """A smaller network with the masked parameters fixed.

        `values` is one number, one per masked parameter, or a full parameter vector.

        Returns
        -------
        QNN
            Its parameters are those that `mask` leaves out, in the same order.
        """
        fixed = check.boolean_mask("mask", mask, self.n_params)
        given, count = check.finite_array("values", values), int(fixed.sum())
        if given.shape not in ((), (count,), fixed.shape):
            raise ValueError(
                f"values must be a number, or have shape ({count},) or {fixed.shape}; got {given.shape}"
            )
        return self.from_program(
            self.program.bind(fixed, given[fixed] if given.shape == fixed.shape else given)
        )

    def with_noise(self, noise: Any) -> Self:
        """This network under noise, with exact values and derivatives.

        Parameters
        ----------
        noise
            A `cirq.NoiseModel` or a one-qubit channel, which goes on the circuit as in Cirq's simulators. Or
            a Qiskit backend or a fake's name, for that device's twin.

        Returns
        -------
        QNN
            A network with the same parameters, inputs and outputs.

        Examples
        --------
        >>> import cirq, cqnn
        >>> net = cqnn.QNN(n_layers=1, n_qubits=1)
        >>> net.with_noise(cirq.bit_flip(0.1)).predict([0, 0, 0], [0.0]).round(6)
        array([0.64])
        """
        is_backend = hasattr(noise, "target") and not isinstance(noise, cirq.NoiseModel | cirq.Gate)
        if is_backend or isinstance(noise, str):
            from .engines.ibm.twin import twin  # Qiskit is optional, and slow to import

            noisy = twin(self.program, noise)
        else:
            from .compiler.noise import noise_model, with_noise

            noisy = with_noise(self.program, noise_model(noise))
        return self.from_program(noisy, self.architecture if noisy.n_qubits == self.n_qubits else None)

    def derivatives(self, orders: Orders) -> Self:
        """A network whose outputs are this one's exact derivatives in the inputs.

        Parameters
        ----------
        orders
            An entry for each output: the order in each input, as (2, 0) for ∂²F/∂x0², or a dict from those
            to weights, for their sum. With one input, a number will do.

        Returns
        -------
        QNN
            Its outputs are (K, len(orders)). With m readouts, each entry has m columns side by side.

        Examples
        --------
        >>> import cqnn
        >>> net = cqnn.QNN(n_layers=1, n_qubits=1, n_inputs=2)  # cos(2·x0 + x1) at these parameters
        >>> laplacian = {(2, 0): 1, (0, 2): 1}
        >>> net.derivatives([(0, 0), (1, 1), laplacian]).predict([1, 0.5, 0, 0], [[0, 0]])
        array([[ 1., -2., -5.]])
        """
        return self.from_program(differentiated(self.program, read_orders(orders, self.n_inputs)))

    def with_probabilities(self, qubits: Any = None) -> Self:
        """A network whose outputs are this one's `probabilities`, to differentiate or fit them.

        Returns
        -------
        QNN
            It has the same parameters and inputs, and a list of 2**k readouts for k `qubits`.

        Examples
        --------
        >>> import cqnn
        >>> net = cqnn.QNN(n_layers=2, n_qubits=3)
        >>> net.with_probabilities([0, 2]).jacobian(net.random_params(seed=0), [[0.5]]).shape
        (1, 4, 18)
        """
        return self.from_program(with_outcomes(self.program, qubit_indices(self.program, qubits)))

    def circuit(self, params: ArrayLike | None = None, x: ArrayLike | None = None) -> cirq.Circuit:
        """The circuit as it was written, with symbols for whichever of `params` and the row `x` is left out.

        Returns
        -------
        cirq.Circuit
        """
        from .program.source import printable  # it loads Cirq

        theta = None if params is None else check.shaped_array("params", params, (self.n_params,))
        row = None if x is None else self.inputs.row(x)
        return printable(self.program.on_every_qubit(self.program.source_circuit(theta, row)))

    def observable(self, params: ArrayLike | None = None) -> Any:
        """The readout, in Cirq's terms. Only a trainable readout needs `params`.

        Returns
        -------
        cirq.PauliSum, or a list of m for a list of readouts
            A projector on more than 8 qubits is not multiplied out: its readout comes as a
            `cirq.ProjectorSum`, or as a `cqnn.Observable` if it has other factors too.
        """
        if params is None:
            if self.program.slots.has_params[weight_slots(self.program.readouts)].any():
                raise ValueError("params must be given for a trainable readout; got None")
            params = np.zeros(self.n_params)
        weights, _ = self.program.slots.affine(check.shaped_array("params", params, (self.n_params,)))
        sums = [given_back(self.program, readout, weights.tolist()) for readout in self.program.readouts]
        return sums if self.program.readout_axis else sums[0]

    def cost(self) -> Cost:
        """How the native engine will run this network, and what a gradient will take.

        Returns
        -------
        Cost
            The `method`, the estimated `cycles` for each row, and the `bytes` for each thread.
        """
        return cost_of(self.program)

    def predict(self, params: ArrayLike, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """The outputs F. `engine` is "native", "qsim", "cuda" or an engine object.

        Returns
        -------
        ndarray ([R,] K[, m])
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        return self._shaped(runner.predict(self.program, sets, rows), batch)

    def estimate(self, params: ArrayLike, X: ArrayLike, engine: EngineLike = "native") -> Estimate:
        """The outputs with their standard errors, which are zero on an exact engine.

        Returns
        -------
        Estimate
            `values` and `stderr`, each ([R,] K[, m]).
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        values, stderr = runner.estimate(self.program, sets, rows)
        return Estimate(self._shaped(values, batch), self._shaped(stderr, batch))

    def state(self, params: ArrayLike, X: ArrayLike, engine: EngineLike = "native") -> Matrix:
        """The final state vectors, as Cirq gives them for `circuit()`: in its order, and with its phase.

        Returns
        -------
        complex ndarray ([R,] K, 2**n_qubits)

        Examples
        --------
        >>> import cirq, cqnn, sympy
        >>> net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.X(cirq.q(0)) ** sympy.Symbol("x")), inputs=["x"])
        >>> net.state([], [[0.5]]).round(6)
        array([[0.5+0.5j, 0.5-0.5j]])
        """
        self.program.require_plain("a state")
        runner, sets, rows, batch = self._arguments(engine, params, X)
        found = states(runner, self.program, sets, rows)
        return found if batch else found[0]

    def probabilities(
        self, params: ArrayLike, X: ArrayLike, qubits: Any = None, engine: EngineLike = "native"
    ) -> Array:
        """The probability of each outcome of measuring k `qubits`, by default all.

        `qubits` lists Cirq qubits or their places in `net.qubits`. The first is an outcome's highest bit.

        Returns
        -------
        ndarray ([R,] K, 2**k)

        Examples
        --------
        >>> import cqnn
        >>> net = cqnn.QNN(n_layers=2, n_qubits=100)
        >>> net.probabilities(net.random_params(seed=0), [[0.5]], qubits=[0, 1]).shape
        (1, 4)
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        found = probabilities(runner, self.program, sets, rows, qubit_indices(self.program, qubits))
        return found if batch else found[0]

    def loss_and_grad(
        self, params: ArrayLike, X: ArrayLike, y: ArrayLike, engine: EngineLike = "native"
    ) -> tuple[Any, Array]:
        """The mean of (F − y)² over samples and readouts (Eq. 5), and its gradient. `y` is (K[, m]).

        Returns
        -------
        loss : float, or ndarray (R,)
        gradient : ndarray ([R,] n_params)
        """
        if (
            type(engine) is str
            and engine == "native"
            and (found := warm_loss_and_grad(self.program, params, X, y))
        ):
            return found
        runner, sets, rows, batch = self._arguments(engine, params, X)
        loss, gradient = runner.loss_and_grad(
            self.program, sets, rows, self._targets(y, rows, runner.on_device)
        )
        return (loss, gradient) if batch else (loss.item(), gradient[0])

    def loss_hessian(
        self, params: ArrayLike, X: ArrayLike, y: ArrayLike, engine: EngineLike = "native"
    ) -> Array:
        """The second derivatives in the parameters of `loss_and_grad`'s loss.

        Returns
        -------
        ndarray ([R,] n_params, n_params)

        Examples
        --------
        >>> import cqnn
        >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
        >>> net.loss_hessian(net.random_params(seed=0), [[0.1], [0.2]], [1, 0]).shape
        (12, 12)
        """
        runner, sets, rows, batch = self._arguments(engine, check.on_host(params), check.on_host(X))
        hessians = loss_hessian(runner, self.program, sets, rows, self._targets(y, rows))
        return hessians if batch else hessians[0]

    def loss_hvp(
        self, params: ArrayLike, X: ArrayLike, y: ArrayLike, vector: ArrayLike, engine: EngineLike = "native"
    ) -> Array:
        """`loss_hessian` times a `vector` of the same shape as `params`, at the cost of a few gradients.

        Returns
        -------
        ndarray ([R,] n_params)
        """
        runner, sets, rows, batch = self._arguments(engine, check.on_host(params), check.on_host(X))
        vectors = check.shaped_array("vector", vector, (*batch, self.n_params)).reshape(sets.shape)
        products = loss_hvp(runner, self.program, sets, rows, self._targets(y, rows), vectors)
        return products if batch else products[0]

    def jacobian(self, params: ArrayLike, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """Each output's derivatives in the parameters.

        Returns
        -------
        ndarray ([R,] K[, m], n_params)
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        return self._shaped(runner.jacobian(self.program, sets, rows)[1], batch)

    def input_gradient(self, params: ArrayLike, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """Each output's derivatives in its own inputs.

        Returns
        -------
        ndarray ([R,] K[, m], n_inputs)
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        return self._shaped(runner.input_gradient(self.program, sets, rows), batch)

    def vjp(
        self, params: ArrayLike, X: ArrayLike, cotangent: ArrayLike, engine: EngineLike = "native"
    ) -> tuple[Array, Array]:
        """The gradients of Σ cotangent·F in the parameters and in X. `cotangent` has the outputs' shape.

        Returns
        -------
        d_params : ndarray ([R,] n_params)
        d_inputs : ndarray ([R,] K, n_inputs)
        """
        runner, sets, rows, batch = self._arguments(engine, params, X)
        shape = (*batch, len(rows), *self.output_shape)
        weights = check.shaped_array("cotangent", cotangent, shape, runner.on_device)
        weights = weights.reshape(len(sets), len(rows), len(self.program.readouts))
        d_params, d_inputs = runner.vjp(self.program, sets, rows, weights)
        return (d_params, d_inputs) if batch else (d_params[0], d_inputs[0])

    def _arguments(
        self, engine: EngineLike, params: ArrayLike, X: ArrayLike
    ) -> tuple[Engine, Array, Array, tuple[int, ...]]:
        """The engine, checked parameters (R, P) and inputs (K, n), and the caller's batch shape."""
        runner = resolve(engine)
        sets = check.parameter_sets(params, len(self.program.param_names), "params", runner.on_device)
        rows = self.inputs.rows(X, "X", runner.on_device)
        return (runner, sets[None], rows, ()) if sets.ndim == 1 else (runner, sets, rows, sets.shape[:1])

    def _targets(self, y: ArrayLike, rows: Array, on_device: bool = False) -> Array:
        """Checked targets (K, m)."""
        targets = check.shaped_array("y", y, (len(rows), *self.output_shape), on_device)
        if not len(rows):
            raise ValueError("X must have at least one row to give a mean loss; got none")
        return targets.reshape(len(rows), -1)

    def _shaped(self, result: Array, batch: tuple[int, ...]) -> Array:
        """Drop the axes of an engine's (R, K, m, ...) that the caller did not ask for."""
        result = result if self.program.readout_axis else result[:, :, 0]
        return result if batch else result[0]

    def __repr__(self) -> str:
        if self.architecture is None or self.program.is_noisy:
            counts = (self.n_qubits, len(self.program.gates), self.n_inputs, self.n_params)
            noise = ", with noise" if self.program.is_noisy else ""
            kind = ", derivatives" if self.program.operators else ""
            return "<QNN: {} qubits, {} gates, {} inputs, {} parameters{}{}>".format(*counts, noise, kind)
        defaults = asdict(Architecture(1, 1, 1))
        shown = [
            f"{name}={value!r}"
            for name, value in asdict(self.architecture).items()
            if name.startswith("n_") or value != defaults[name]
        ]
        if self.program.absolute:
            shown.append("absolute=True")
        return f"QNN({', '.join(shown)})"
