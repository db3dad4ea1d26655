"""Support vector machines by libsvm. Every setting's kernel comes from one matrix of products or of distances."""

from collections.abc import Sequence

import numpy as np
import sklearn
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from trigone.risk.kinds.ensemble.learner import Learner, Sample, Setting, log_uniform, one_of
from trigone.risk.kinds.ensemble.logistic import linear_scores
from trigone.risk.models.kind import Arrays


class LinearSvm(Learner):
    def draw(self, random: np.random.Generator, features: int) -> Setting:
        weighting = one_of(random, None, "balanced")
        return {"kernel": "linear", "C": log_uniform(random, 0.03 / features, 30 / features), "class_weight": weighting}

    def fit(self, settings: Sequence[Setting], sample: Sample, seed: int) -> Arrays:
        """Fit all settings. A linear fit is stored in `coef`, and a radial fit in `dual` and `rows`."""
        products = sample.x @ sample.x.T
        squares = np.diag(products)[:, None] + np.diag(products) - 2 * products
        dual = np.zeros((len(settings), len(sample.x)))
        intercept = np.empty(len(settings))
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for place, setting in enumerate(settings):
                kernel = products if self.is_linear(setting) else np.exp(-setting["gamma"] * squares)
                svm = SVC(kernel="precomputed", C=setting["C"])
                svm.fit(kernel, sample.event, sample.weights(setting["class_weight"]))
                dual[place, svm.support_], intercept[place] = svm.dual_coef_[0], svm.intercept_[0]
        linear = np.array([[self.is_linear(setting)] for setting in settings])
        radial = dual * ~linear
        support = radial.any(axis=0)
        coef = (dual * linear) @ sample.x
        return {"coef": coef, "intercept": intercept, "dual": radial[:, support], "rows": sample.x[support]}

    def scores(self, settings: Sequence[Setting], arrays: Arrays, x: np.ndarray) -> np.ndarray:
        scores = linear_scores(arrays, x)
        squares = cdist(x, arrays["rows"], "sqeuclidean")
        for place, setting in enumerate(settings):
            if not self.is_linear(setting):
                scores[place] += (np.exp(-setting["gamma"] * squares) * arrays["dual"][place]).sum(axis=1)
        return scores

    def importance(self, setting: Setting, arrays: Arrays, features: int) -> np.ndarray:
        """Return the coefficients or, for a radial kernel, the mean absolute gradient at the support vectors."""
        if self.is_linear(setting):
            return arrays["coef"][0]
        rows, gamma = arrays["rows"], setting["gamma"]
        weights = 2 * gamma * np.exp(-gamma * cdist(rows, rows, "sqeuclidean")) * arrays["dual"][0]
        return abs(weights @ rows - weights.sum(axis=1, keepdims=True) * rows).mean(axis=0)

    def is_linear(self, setting: Setting) -> bool:
        return setting["kernel"] == "linear"

    def holds_patients(self, setting: Setting) -> bool:
        return not self.is_linear(setting)


class Svm(LinearSvm):
    def draw(self, random: np.random.Generator, features: int) -> Setting:
        linear = super().draw(random, features)
        radial = {
            "kernel": "rbf",
            "C": log_uniform(random, 0.1, 100),
            "gamma": log_uniform(random, 0.01 / features, 1 / features),
        }
        return one_of(random, linear, linear | radial)
