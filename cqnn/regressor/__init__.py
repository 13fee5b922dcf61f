"""A scikit-learn regressor that is one network between affine maps."""

from .estimator import FITTED_ARRAYS, QNNRegressor

__all__ = ["FITTED_ARRAYS", "QNNRegressor"]
