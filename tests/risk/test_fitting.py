"""The framework, on regressions: it cannot leak, and its probabilities are right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from modelling import folds_of, label_of, out_of_fold, outcome_of, recipe

from trigone import stats
from trigone.core.errors import TooFewError
from trigone.core.outcome import Survival
from trigone.risk.kinds.linear import Linear
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.kind import Job
from trigone.risk.models.nomogram import own_nomogram
from trigone.risk.models.scoring import Scorer


def table_of(outcome, values):
    return pd.DataFrame(values, outcome.event.index).add_prefix("x")


@pytest.fixture(scope="module")
def two_modalities():
    """Each holds half of the signal, and each is missing in its own fifth of the patients."""
    x = np.random.default_rng(0).normal(size=(200, 6))
    outcome = outcome_of(x[:, 0] + x[:, 3], log_hazard_per_sd=1.5)
    table = table_of(outcome, x)
    inputs_by_model = {
        "a": Inputs({"he": table.iloc[40:, :3]}),
        "b": Inputs({"imc": table.iloc[:160, 3:]}),
        "fused": Inputs(),
    }
    return outcome, inputs_by_model


def fused(outcome):
    parts = {
        name: recipe(outcome, "cox", name, inputs=[source], strength=0.02)
        for name, source in (("a", "he"), ("b", "imc"))
    }
    return recipe(outcome, "cox", "fused", parts, inputs=["a", "b"])


def test_fusing_beats_each_modality_and_scores_patients_who_lack_one(two_modalities, tmp_path):
    outcome, inputs_by_model = two_modalities
    fitter, model = Fitter(inputs_by_model, kept=tmp_path), fused(outcome)
    risks = {name: out_of_fold(fitter, each, folds_of(outcome))["risk"] for name, each in model.lineage().items()}
    assert risks["fused"].notna().all() and risks["a"].isna().sum() == 40
    scores = {name: stats.concordance(outcome.time_months, outcome.event, r).estimate for name, r in risks.items()}
    assert scores["fused"] > max(scores["a"], scores["b"]) + 0.02
    assert len(list((tmp_path / "a").iterdir())) == 5 + 10  # without each fold, and without each pair


def test_nothing_of_the_held_out_patients_reaches_their_model(two_modalities):
    outcome, inputs_by_model = two_modalities
    folds = folds_of(outcome)
    held = folds == 0
    first = folds.index[held][[12]].to_numpy()
    other = Survival(outcome.time_months.mask(held, 0.5), outcome.event ^ held)
    others = held & (folds.index != first[0])
    shifted = {
        name: Inputs({k: t.add(50 * others[t.index], axis=0) for k, t in each.tables.items()})
        for name, each in inputs_by_model.items()
    }
    found = []
    for each, inputs in ((outcome, inputs_by_model), (other, shifted)):
        _, trained, _ = next(Fitter(inputs).cross_validate(fused(each), folds))
        found.append(trained.fitted.predict(inputs, first))
    assert found[0].equals(found[1]) and found[0].shape == (1, 5)


def test_a_model_learns_from_upstream_risks_that_are_out_of_fold():
    """An overfitted upstream model looks perfect in its own training patients."""
    outcome = outcome_of(np.arange(100.0), log_hazard_per_sd=0)
    inputs_by_model = {
        "a": Inputs({"he": table_of(outcome, np.random.default_rng(1).normal(size=(100, 200)))}),
        "m": Inputs(),
    }
    upstream = recipe(outcome, "cox", "a", inputs=["he"], penalty="ridge", strength=0.5)
    fitted = (
        Fitter(inputs_by_model)
        .fit(recipe(outcome, "cox", upstream={"a": upstream}, inputs=["a"], penalty="none"), folds_of(outcome))
        .fitted
    )
    apparent = fitted.upstream["a"].risk(inputs_by_model, outcome.event.index.to_numpy())
    assert stats.concordance(outcome.time_months, outcome.event, apparent).estimate > 0.9
    assert abs(fitted.model.arrays["coef"][0]) < 0.4


@pytest.mark.parametrize("kind", ["cox", "logistic"])
@pytest.mark.slow
def test_500_noise_features_score_at_chance(kind):
    scores = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        outcome = outcome_of(np.arange(100.0), seed, 0) if kind == "cox" else label_of(random.random(100) < 0.4)
        fitter = Fitter({"m": Inputs({"he": table_of(outcome, random.normal(size=(100, 500)))})})
        risk = out_of_fold(fitter, recipe(outcome, kind, inputs=["he"]), folds_of(outcome, seed))["risk"]
        found = (
            stats.concordance(outcome.time_months, outcome.event, risk)
            if kind == "cox"
            else stats.auc(outcome.event, risk)
        )
        scores.append(found.estimate)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


@pytest.fixture(scope="module")
def clinical():
    random = np.random.default_rng(2)
    stage, age = pd.Categorical(random.choice(["I", "II", "III"], 150)), random.normal(68, 9, 150)
    outcome = outcome_of(age / 9 + stage.codes, log_hazard_per_sd=0.8)
    return outcome, pd.DataFrame({"age": age, "stage": stage}, outcome.event.index)


def unpenalised(outcome, table, kind="cox", **options):
    inputs_by_model = {"m": Inputs({"clinical": table})}
    model = recipe(outcome, kind, inputs=["clinical"], penalty="none", **options)
    return inputs_by_model, Fitter(inputs_by_model).fit(model, folds_of(outcome))


def test_unpenalised_probabilities_are_those_of_the_plain_regressions(clinical):
    outcome, table = clinical
    ids = table.index.to_numpy()
    inputs_by_model, trained = unpenalised(outcome, table)
    plain = stats.cox(table, time=outcome.time_months, event=outcome.event, covariates=list(table))
    assert trained.fitted.predict(inputs_by_model, ids)["probability_36_months"].to_numpy() == pytest.approx(
        plain.risk(table, 36), abs=1e-4
    )
    assert trained.fitted.model.tables()["coefficients"]["coef"].to_numpy() == pytest.approx(plain.coef, abs=1e-4)
    inputs_by_model, trained = unpenalised(label := label_of(outcome.time_months < 30), table, "logistic")
    plain = stats.logistic(table, event=label.event, covariates=list(table))
    assert trained.fitted.predict(inputs_by_model, ids)["probability"].to_numpy() == pytest.approx(
        plain.risk(table), abs=1e-4
    )


def test_with_competing_deaths_the_mean_probability_is_aalen_johansens(clinical):
    outcome, table = clinical
    competing = outcome.event & (np.arange(150) % 3 == 0)
    outcome = Survival(outcome.time_months, outcome.event & ~competing, competing)
    inputs_by_model, trained = unpenalised(outcome, table, "logistic", months=48.0)
    predicted = trained.fitted.predict(inputs_by_model, table.index.to_numpy())["probability_48_months"].mean()
    observed = stats.observed_risk(outcome.time_months, outcome.event, 48, competing=competing).estimate
    assert predicted == pytest.approx(observed, abs=0.015)
    assert stats.observed_risk(outcome.time_months, outcome.event, 48).estimate > observed + 0.04


def test_a_model_that_fails_out_of_fold_predicts_the_same_probability_for_everybody(clinical):
    outcome, table = clinical
    inputs_by_model, trained = unpenalised(outcome, table)
    model, ids = recipe(outcome, "cox", inputs=["clinical"]), table.index.to_numpy()
    found = Fitter(inputs_by_model).recalibrated(model, trained, -trained.risks).fitted.predict(inputs_by_model, ids)
    observed = stats.observed_risk(outcome.time_months, outcome.event, 36).estimate
    assert found["probability_36_months"].to_numpy() == pytest.approx(observed, abs=0.01)
    assert found["group"].equals(trained.fitted.predict(inputs_by_model, ids)["group"])


def test_the_nomogram_gives_the_models_probability(clinical):
    outcome, table = clinical
    inputs_by_model, trained = unpenalised(outcome, table)
    marks = dict(iter(own_nomogram(trained.fitted, trained.risks).groupby("scale")))
    ages, risks = (marks[name][["value", "points"]].astype(float) for name in ("age", "Risk by 36 months"))
    points = (
        np.interp(table["age"], *ages.T.to_numpy())
        + marks["stage"].set_index("value")["points"][table["stage"]].to_numpy()
    )
    inside = (points > risks["points"].min()) & (points < risks["points"].max())
    expected = trained.fitted.predict(inputs_by_model, table.index.to_numpy())["probability_36_months"][inside]
    assert inside.sum() > 100
    assert np.interp(points[inside], risks["points"], risks["value"]) == pytest.approx(expected, abs=0.01)


def test_unusual_patients_are_flagged_and_others_are_not(clinical):
    outcome, table = clinical
    fitted = unpenalised(outcome, table)[1].fitted
    new = pd.DataFrame({"age": [68, 119, np.nan, 68], "stage": pd.Categorical(["ii", "I", "I", "IV"])}, list("abcd"))
    scorer = Scorer({"m": Inputs({"clinical": new})})
    assert list(scorer.new(fitted, new.index.to_numpy()).index) == list("abc")
    flags = scorer.review().flags
    assert "a" not in flags and "far above" in flags["b"][0] and "no value for age" in flags["c"][0]
    assert flags["d"] == ["a category of stage that no training patient had"]


def test_too_few_events_are_said_plainly(clinical):
    outcome, table = clinical
    with pytest.raises(TooFewError, match=r"too few events \(3\)"):
        unpenalised(replace(outcome, event=outcome.event & (outcome.event.cumsum() <= 3)), table)


def test_a_killed_run_repeats_no_finished_fit(two_modalities, tmp_path, monkeypatch):
    outcome, inputs_by_model = two_modalities
    model, folds = fused(outcome).upstream["a"], folds_of(outcome)
    whole = out_of_fold(Fitter(inputs_by_model), model, folds)
    next(Fitter(inputs_by_model, kept=tmp_path).cross_validate(model, folds))
    fits, fit = [], Linear.fit
    monkeypatch.setattr(Linear, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert out_of_fold(Fitter(inputs_by_model, kept=tmp_path), model, folds).equals(whole) and len(fits) == 4


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-9],
    "zeros": lambda content: bytes(len(content)),
    "zeros at the end": lambda content: content[:-64] + bytes(64),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_kept_fit_is_fitted_again(two_modalities, tmp_path, monkeypatch, damage):
    outcome, inputs_by_model = two_modalities
    model, folds = fused(outcome).upstream["a"], folds_of(outcome)
    whole = out_of_fold(Fitter(inputs_by_model, kept=tmp_path), model, folds)
    path = min(tmp_path.rglob("*.safetensors"))
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    fits, fit = [], Linear.fit
    monkeypatch.setattr(Linear, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    for _ in range(2):
        assert out_of_fold(Fitter(inputs_by_model, kept=tmp_path), model, folds).equals(whole) and len(fits) == 1


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_discarded_and_a_sound_one_is_kept(tmp_path, damage):
    import torch

    from trigone.risk.kinds.learning import _checkpoint

    job = Job(np.zeros(1), scratch=tmp_path)
    path = _checkpoint(job)
    torch.save(torch.arange(100.0), path)
    assert _checkpoint(job).exists()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert not _checkpoint(job).exists()
