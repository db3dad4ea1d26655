import numpy as np
import pytest
from safetensors.numpy import load, save
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from trigone.core.errors import ModelError
from trigone.stats.trees import Trees

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)).round(1)
Y = X[:, 0] + X[:, 3] ** 2 + RANDOM.normal(size=300) > 1
X[RANDOM.random(X.shape) < 0.05] = np.nan


@pytest.mark.parametrize(
    "classifier", [DecisionTreeClassifier(max_depth=5, random_state=0), RandomForestClassifier(7, random_state=0)]
)
def test_stored_trees_agree_with_scikit_learn(classifier):
    classifier.fit(X[:200], Y[:200], sample_weight=np.linspace(1, 3, 200))
    trees = Trees.from_arrays(load(save(Trees.of(classifier).arrays())))
    np.testing.assert_allclose(trees.probability(X), classifier.predict_proba(X)[:, 1], atol=1e-12)
    with pytest.raises(ValueError, match="more columns"):
        trees.probability(X[:, :2])


@pytest.mark.parametrize("only", [0, 1])
def test_trees_that_saw_one_class_always_answer_it(only):
    assert (Trees.of(DecisionTreeClassifier().fit(X, np.full(300, only))).probability(X) == only).all()


@pytest.mark.parametrize(("name", "value"), [("left", 0), ("right", 10**6), ("feature", -5), ("roots", -1)])
def test_damaged_trees_are_refused(name, value):
    arrays = Trees.of(DecisionTreeClassifier(max_depth=2).fit(X, Y)).arrays()
    arrays[name][0] = value
    with pytest.raises(ModelError, match="damaged"):
        Trees.from_arrays(arrays)
