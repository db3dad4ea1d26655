"""The ensemble's search against scikit-learn's RandomizedSearchCV, in processor seconds on one thread.

Both tune each learner over the same settings in the same five folds, which is the step that the nested search repeats
for each outer fold and combination of sets. The data are simulated and complete, so the peer needs no imputer.
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from trigone.core.outcome import Label
from trigone.risk.folds import stratified_folds
from trigone.risk.kinds.ensemble.model import Ensemble
from trigone.risk.kinds.ensemble.search import INNER_FOLDS, Candidate, Data
from trigone.risk.model_settings import EnsembleSettings
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.recipe import Recipe

PEERS = {
    "decision tree": [("model", DecisionTreeClassifier(random_state=0))],
    "random forest": [("model", RandomForestClassifier(random_state=0))],
    "SVM": [("scale", StandardScaler()), ("model", SVC())],
    "logistic regression": [("scale", StandardScaler()), ("model", LogisticRegression())],
    "nearest neighbours": [("scale", StandardScaler()), ("model", KNeighborsClassifier())],
}


def simulated(patients: int, features: int) -> Data:
    """Correlated features, of which two shared factors set the risk."""
    random = np.random.default_rng(1)
    factors = random.normal(size=(patients, 8))
    x = factors @ random.normal(size=(8, features)) / 3 + random.normal(size=(patients, features))
    return Data(x, factors[:, 0] + factors[:, 1] > random.logistic(size=patients), np.ones(patients))


def peer(learner: str, candidate: Candidate, data: Data) -> np.ndarray:
    """Each setting's mean AUC. A lasso gets liblinear, the faster of its two solvers."""
    settings = [each | ({"solver": "liblinear"} if each.get("l1_ratio") else {}) for each in candidate.settings]
    named = [{f"model__{key}": value for key, value in each.items()} for each in settings]
    folds = [(np.flatnonzero(part.training), np.flatnonzero(part.held)) for part in data.parts(INNER_FOLDS, 0)]
    options = [{key: [value] for key, value in each.items()} for each in named]
    search = RandomizedSearchCV(
        Pipeline(PEERS[learner]), options, n_iter=len(options), scoring="roc_auc", cv=folds, refit=False
    )
    with warnings.catch_warnings(action="ignore"):
        found = search.fit(data.x, data.event).cv_results_
    return found["mean_test_score"][[found["params"].index(each) for each in named]]


def compare(patients: int, features: int, draws: int) -> None:
    print(f"{patients} patients, {features} features, {draws} settings a learner")
    data, totals = simulated(patients, features), np.zeros(2)
    for learner in PEERS:
        candidate = Candidate.drawn(learner, np.arange(features), draws, 0)
        candidate.only(0).areas(data.parts(INNER_FOLDS, 0)[:1])  # loading compiled code does not count
        began = time.process_time()
        ours = candidate.areas(data.parts(INNER_FOLDS, 0)).mean(axis=0)
        between = time.process_time()
        theirs = peer(learner, candidate, data)
        totals += (times := np.array([time.process_time() - between, between - began]))
        show(
            learner,
            times,
            f"best AUC {theirs.max():.3f} and {ours.max():.3f}, mean gap {abs(ours - theirs).mean():.4f}",
        )
    show("all five", totals)


def show(name: str, times: np.ndarray, remark: str = "") -> None:
    theirs, ours = times
    print(
        f"  {name:20} scikit-learn {theirs:7.2f} s, Trigone {ours:6.3f} s, {theirs / ours:6.1f} times  {remark}",
        flush=True,
    )


def whole(patients: int) -> None:
    """All six fits of the quick preset, with 126, 60 and 14 features in three sets."""
    data, ids = simulated(patients, 200), pd.RangeIndex(patients).astype(str)
    table = pd.DataFrame(data.x, ids).add_prefix("x")
    tables = {"he": table.iloc[:, :126], "imc": table.iloc[:, 126:186], "features": table.iloc[:, 186:]}
    settings = EnsembleSettings(kind="ensemble", endpoint="event", inputs=tuple(tables))
    recipe, fitter = Recipe("m", settings, Label(pd.Series(data.event, ids))), Fitter({"m": Inputs(tables)})
    folds, expected = pd.Series(stratified_folds(data.event, 0), ids), Ensemble.seconds(settings, patients, "cpu")
    began = time.process_time()
    fits = [fitter.fit(recipe, folds), *fitter.cross_validate(recipe, folds)]
    print(
        f"{len(fits)} fits to {patients} patients: {time.process_time() - began:.0f} s; expected {6 * expected:.0f} s"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        compare(58, 201, 200)  # the paper's training set
        compare(100, 200, 30)
        compare(400, 1000, 10)
        whole(100)
