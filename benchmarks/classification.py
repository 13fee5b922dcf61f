"""`QNNClassifier` with default settings, beside logistic regression, an SVM, an MLP and boosting.

The data are scikit-learn's four sets, and six that `unseen.py` chose before the classifier was tuned.
"""

import warnings
from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.stats import rankdata
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import cqnn

from .timing import table
from .unseen import Data, classes

PEERS: dict[str, Callable] = {
    "Logistic": lambda: GridSearchCV(
        LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 3, 7)}, scoring="neg_log_loss"
    ),
    # Deprecated in favour of CalibratedClassifierCV, which does far worse on more than two classes.
    "SVM": lambda: SVC(probability=True, random_state=0),
    "MLP": lambda: MLPClassifier(max_iter=1000, random_state=0),
    "Boosting": lambda: HistGradientBoostingClassifier(random_state=0),
}
MODELS = ["cqnn", *PEERS]


def tables() -> dict[str, Data]:
    names = ("iris", "wine", "breast_cancer", "digits")
    own = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    return own | dict(islice(classes(), 6))


def scores(name: str, X: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """The log loss and the accuracy over five folds, and the longest fit in seconds."""
    ours = name == "cqnn"
    model = cqnn.QNNClassifier(random_state=0) if ours else make_pipeline(StandardScaler(), PEERS[name]())
    scoring = {
        "loss": lambda fitted, X, y: log_loss(y, fitted.predict_proba(X), labels=fitted.classes_),
        "accuracy": "accuracy",
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    found = cross_validate(model, X, y, cv=folds, scoring=scoring, error_score="raise")
    return found["test_loss"].mean(), found["test_accuracy"].mean(), found["fit_time"].max()


def report(sets: dict[str, Data], results: np.ndarray) -> None:
    """`results` has the `scores` for each data set and each of MODELS."""
    losses, accuracies, times = np.moveaxis(results, 2, 0)
    rows = [
        [name, f"{len(y):,} × {X.shape[1]}", len(set(y)), *(f"{loss:.3f}" for loss in own), f"{time:.1f}"]
        for (name, (X, y)), own, time in zip(sets.items(), losses, times[:, 0], strict=True)
    ]
    table("Five-fold log loss", ["Data", "Size", "Classes", *MODELS, "cqnn's longest fit (s)"], rows)
    means = {
        "Rank in log loss": rankdata(losses, axis=1),
        "Rank in accuracy": rankdata(-accuracies.round(9), axis=1),
        "Log loss": losses,
        "Accuracy": accuracies,
    }
    table("Means", ["", *MODELS], [[name, *own.mean(axis=0)] for name, own in means.items()])


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", FutureWarning)
    sets = tables()
    report(sets, np.array([[scores(name, *data) for name in MODELS] for data in sets.values()]))
