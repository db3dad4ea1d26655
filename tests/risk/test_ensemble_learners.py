"""Each learner's shared fits against scikit-learn's, one setting at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from trigone.core.errors import ModelError
from trigone.risk.kinds.ensemble.learner import Sample
from trigone.risk.kinds.ensemble.search import LEARNERS, SEARCHED, Candidate, Data


def patients(n=90, features=12, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, features)) + random.normal(size=(n, 1)) / 2
    return Sample(x, 2 * (x[:, 0] - x[:, 1]) > 0.6 + random.logistic(size=n), random.uniform(1, 2, n))


def scores(name, sample, x, draws=12, settings=None):
    learner = LEARNERS[name]
    settings = settings or Candidate.drawn(name, np.arange(x.shape[1]), draws, 0).settings
    return zip(settings, learner.scores(settings, learner.fit(settings, sample, 0), x), strict=True)


def importance(name, setting, sample):
    learner = LEARNERS[name]
    return learner.importance(setting, learner.fit([setting], sample, 0), sample.x.shape[1])


def test_trees_cut_back_from_a_deep_one_are_those_grown_to_that_size():
    sample = patients()
    sample.x[:, 2:5] = sample.x[:, 2:5].round()  # ties
    for setting, ours in scores("decision tree", sample, sample.x, 40):
        theirs = DecisionTreeClassifier(**{**setting, "class_weight": None})
        theirs.fit(sample.x, sample.event, sample.weights(setting["class_weight"]))
        assert ours == pytest.approx(theirs.predict_proba(sample.x)[:, 1], abs=1e-9)


def test_a_tree_has_scikit_learns_thresholds_and_importances():
    sample, new = patients(300, 4), patients(200, 4, seed=1).x
    setting = {"max_depth": 3, "min_samples_split": 40, "min_samples_leaf": 12, "class_weight": None}
    theirs = DecisionTreeClassifier(**setting).fit(sample.x, sample.event, sample.weight)
    ((_, ours),) = scores("decision tree", sample, new, settings=[setting])
    assert ours == pytest.approx(theirs.predict_proba(new)[:, 1])
    assert importance("decision tree", setting, sample) == pytest.approx(theirs.feature_importances_)


def test_forests_cut_from_one_differ_from_scikit_learns_only_as_its_seeds_do():
    sample, new = patients(), patients(seed=1).x
    large = {
        "n_estimators": 2000,
        "max_features": "sqrt",
        "max_depth": 9,
        "min_samples_split": 2,
        "min_samples_leaf": 3,
    }
    settings = [large, large | {"n_estimators": 1000, "max_depth": 2, "min_samples_split": 10}]
    for setting, ours in scores("random forest", sample, new, settings=settings):
        theirs = RandomForestClassifier(**{**setting, "n_estimators": 300}, random_state=0)
        theirs.fit(sample.x, sample.event, sample.weight)
        assert abs(ours - theirs.predict_proba(new)[:, 1]).mean() < 0.022
    assert importance("random forest", setting, sample) == pytest.approx(theirs.feature_importances_, abs=0.04)


@pytest.mark.filterwarnings("ignore:.*deprecated in version 1.10:FutureWarning")  # 1.9 lacks the new names
@pytest.mark.parametrize("features", [5, 70])
def test_logistic_paths_reach_scikit_learns_optimum(features):
    sample, new = patients(40, features), patients(20, features, seed=1).x
    for setting, ours in scores("logistic regression", sample, new, 10):
        solver = {"solver": "liblinear", "intercept_scaling": 1000} if setting["l1_ratio"] else {"solver": "newton-cg"}
        theirs = LogisticRegression(**setting, **solver, tol=1e-8, max_iter=5000, random_state=0)
        assert ours == pytest.approx(theirs.fit(sample.x, sample.event, sample.weight).decision_function(new), abs=0.03)


def test_svms_on_shared_kernels_are_scikit_learns():
    sample, new = patients(), patients(seed=1).x
    found = list(scores("SVM", sample, new))
    assert {setting["kernel"] for setting, _ in found} == {"linear", "rbf"}
    for setting, ours in found:
        theirs = SVC(**{**setting, "class_weight": None})
        theirs.fit(sample.x, sample.event, sample.weights(setting["class_weight"]))
        assert ours == pytest.approx(theirs.decision_function(new), abs=0.01)


@pytest.mark.parametrize(
    ("name", "peer"), [("nearest neighbours", KNeighborsClassifier), ("SVM", SVC)], ids=["neighbours", "svm"]
)
def test_the_search_scores_settings_as_a_pipeline_refitted_in_each_fold_does(name, peer):
    sample = patients()
    x = np.where(np.random.default_rng(0).random(sample.x.shape) < 0.15, np.nan, np.exp(sample.x))
    parts = Data(x, sample.event, np.ones(len(x))).parts(5, 0)
    candidate = Candidate.drawn(name, np.arange(12), 6, 0)
    for part, areas in zip(parts, candidate.areas(parts), strict=True):
        for setting, area in zip(candidate.settings, areas, strict=True):
            steps = make_pipeline(StandardScaler(), SimpleImputer(strategy="constant"), peer(**setting))
            steps.fit(x[part.training], sample.event[part.training])
            score = steps.decision_function(x[part.held]) if peer is SVC else steps.predict_proba(x[part.held])[:, 1]
            assert area == pytest.approx(
                roc_auc_score(sample.event[part.held], score), abs=0.015 * (peer is SVC) + 1e-9
            )


def test_the_auc_of_a_fold_is_weighted():
    sample = patients()
    part, score = Data(sample.x, sample.event, sample.weight).parts(2, 0)[0], sample.x[:, 0].round()
    held = part.held
    expected = roc_auc_score(sample.event[held], score[held], sample_weight=sample.weight[held])
    assert part.areas(score[None, held]) == pytest.approx([expected])


def test_neighbours_who_tie_all_vote_by_their_weights():
    sample = Sample(np.array([[0.0]] * 4 + [[5.0]]), np.array([1, 1, 1, 0, 0], bool), np.array([1, 1, 1, 3, 1.0]))
    setting = {"n_neighbors": 3, "weights": "uniform", "p": 2}
    ((_, ours),) = scores("nearest neighbours", sample, np.zeros((1, 1)), settings=[setting])
    assert ours == [0.5]


@pytest.mark.parametrize("name", SEARCHED)
def test_the_planted_features_are_the_most_important(name):
    sample = patients(300)
    for setting in Candidate.drawn(name, np.arange(12), 4, 0).settings:
        setting |= {"max_depth": 3} if "max_depth" in setting else {}
        found = importance(name, setting, sample)
        assert set(np.argsort(-abs(found))[:2]) == {0, 1}
        assert found[0] > 0 and (found[1] < 0) == LEARNERS[name].is_linear(setting)


@given(st.sampled_from(list(SEARCHED)), st.integers(2, 40), st.integers(1, 5), st.integers(0, 999), st.booleans())
def test_a_score_is_finite_and_does_not_depend_on_who_else_is_scored(name, n, features, seed, constant):
    x = patients(n, 5, seed).x[:, :features].round() * (not constant)
    learner, settings = LEARNERS[name], Candidate.drawn(name, np.arange(features), 2, seed).settings
    arrays = learner.fit(settings, Sample(x, np.arange(n) % 3 == 0, np.ones(n)), seed)
    together = learner.scores(settings, arrays, x)
    assert np.isfinite(together).all() and (learner.scores(settings, arrays, x[-1:]) == together[:, -1:]).all()


def test_damaged_trees_are_refused():
    sample, learner = patients(), LEARNERS["decision tree"]
    settings = Candidate.drawn("decision tree", np.arange(12), 1, 0).settings
    arrays = learner.fit(settings, sample, 0)
    arrays["0.right"][0] = 10**6
    with pytest.raises(ModelError, match="damaged"):
        learner.scores(settings, arrays, sample.x)
