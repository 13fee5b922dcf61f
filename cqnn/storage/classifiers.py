"""A fitted classifier's labels as plain data, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support.validation import require, shaped_array
from ..model import Model
from . import estimators, schema


def to_record(classifier: Any) -> schema.Classifier:
    weights, dtype = classifier.class_weight, classifier.classes_.dtype
    named = isinstance(weights, Mapping)
    return schema.Classifier(
        **estimators.to_fields(classifier, class_weight=None if named else weights),
        classes=[_label(label) for label in classifier.classes_],
        dtype="str" if dtype.kind == "U" else dtype.name,
        class_weight=[(_label(label), float(weight)) for label, weight in weights.items()] if named else None,
        feature_importances=classifier.feature_importances_.tolist(),
    )


def _label(value: Any) -> Any:
    return estimators.plain("each class", value)


def from_record(record: schema.Classifier, model: Model) -> Any:
    from ..regressor import QNNClassifier  # scikit-learn is slow to import, and a `Model` does without it

    classifier, net = estimators.from_record(QNNClassifier, record, model), model.net
    classifier.classes_ = np.array(record.classes, record.dtype)
    count = len(set(classifier.classes_.tolist()))
    require(count == len(record.classes) > 1, "there must be at least two classes, all different")
    require((net.output_shape or (2,)) == (count,), "the classes must fit the network's readouts")
    if record.class_weight is not None:
        classifier.class_weight = dict(record.class_weight)
    shape = (net.n_inputs,)
    classifier.feature_importances_ = shaped_array("feature_importances", record.feature_importances, shape)
    return classifier
