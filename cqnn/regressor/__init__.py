"""A scikit-learn regressor that is one network between affine maps."""

from .estimator import QNNRegressor

__all__ = ["QNNRegressor"]
