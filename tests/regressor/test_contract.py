from sklearn.utils.estimator_checks import parametrize_with_checks

import cqnn


@parametrize_with_checks([cqnn.QNNRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
