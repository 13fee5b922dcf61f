"""Saving and loading models as versioned JSON. Loading runs no code from the file."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from typing import Any

import msgspec
from numpy.typing import ArrayLike

from .._support.collector import collector_paused
from .._support.files import PathLike
from .._support.validation import require
from ..model import ModelLike, as_model, as_network
from ..program import Program
from . import classifiers, envelope, models, programs, regressors, schema
from .schema import Columns as Columns


def save(source: ModelLike, path: PathLike, params: ArrayLike | None = None) -> None:
    """Write a fitted estimator, a `Model`, or a network with its `params`. `path` changes in one step.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> cqnn.save(net, "model.json", net.random_params(seed=0))
    """
    save_with_columns(source, path, params, None)


def load(path: PathLike) -> Any:
    """The estimator or `Model` that `save` wrote. Its predictions are the same, bit for bit.

    Returns
    -------
    QNNRegressor, QNNClassifier or Model
        An estimator if one was saved.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> cqnn.save(net, "model.json", net.random_params(seed=0))
    >>> cqnn.load("model.json")
    <Model of QNN(n_layers=2, n_qubits=2, n_inputs=1)>
    """
    return load_with_columns(path)[0]


@collector_paused()
def save_with_columns(source: Any, path: PathLike, params: ArrayLike | None, columns: Columns | None) -> None:
    """`save`, with a note of the table's columns."""
    name, model = _path(path), as_model(source, params)
    if columns is None and model.inputs != model.net.inputs:
        columns = models.columns_of(model)
    regressor = regressors.to_record(source) if hasattr(source, "spreads_") else None
    classifier = classifiers.to_record(source) if hasattr(source, "classes_") else None
    content = schema.Content(models.to_record(model), regressor, columns, classifier)
    _restored(content)  # never write a file that would not load
    envelope.write(name, content)


@collector_paused()
def load_with_columns(path: PathLike, regressor: bool = True) -> tuple[Any, Columns | None]:
    """`load`, with the columns if the file has them.

    Without `regressor`, one comes as its `Model`, which saves importing scikit-learn.
    """
    name = _path(path)
    try:
        content = envelope.read(name)
        return _restored(content, regressor), content.columns
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"cannot load {name}: {error}") from None


def network_data(source: ModelLike | Program) -> dict[str, Any]:
    """The plain-JSON form of a network or a `Program`: all that decides its outputs."""
    program = source if isinstance(source, Program) else as_network(source).program
    data: dict[str, Any] = json.loads(msgspec.json.encode(programs.to_record(program)))
    return data


def fingerprint(source: ModelLike | Program) -> str:
    """A hash of `network_data`, the same in every process and after saving and loading."""
    return envelope.digest(network_data(source))


def _restored(content: schema.Content, regressor: bool = True) -> Any:
    model, columns = models.from_record(content.model), content.columns
    if columns is not None:
        sizes = model.net.n_inputs, len(columns.targets if content.classifier else model.net.program.readouts)
        require((len(columns.inputs), len(columns.targets)) == sizes, "the columns must fit the network")
        require(len(columns.ranges) in (0, sizes[0]), "the columns must have a range for each input")
        model.inputs = models.inputs_from(columns, model.net)
    if (estimator := content.classifier or content.regressor) and estimator.feature_names is not None:
        require(len(estimator.feature_names) == model.net.n_inputs, "each input must have one feature name")
        model.inputs = replace(model.inputs, names=tuple(estimator.feature_names), fitted_names=True)
    if content.classifier is not None:
        require(content.regressor is None, "a model cannot be both a regressor and a classifier")
        return classifiers.from_record(content.classifier, model)
    return regressors.from_record(content.regressor, model) if content.regressor and regressor else model


def _path(path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file name, as in save(net, path, params); got {type(path).__name__}")
    return str(os.fspath(path))
