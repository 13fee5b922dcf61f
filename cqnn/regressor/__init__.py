"""The scikit-learn regressor and classifier, each of which is one network between affine maps."""

from .classifier import QNNClassifier
from .estimator import OutlierWarning
from .regressor import QNNRegressor

__all__ = ["OutlierWarning", "QNNClassifier", "QNNRegressor"]
