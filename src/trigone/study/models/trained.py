"""`trained/`: a study's record of the patients on whom its models were trained. It outlives `results/`.

Each development cohort has a file, named by the digest that a frozen model stores. It holds digests of identifiers,
which can be guessed, so it stays in the study and never enters a model.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xxhash

from trigone.cohort.cohort import Cohort
from trigone.cohort.matching import key
from trigone.core.errors import ModelError, TrigoneError
from trigone.core.layout import SET_ASIDE, fitted_folder, frozen_folder
from trigone.core.outcome import Survival
from trigone.io.atomic import write_text
from trigone.risk.model_settings import risk_column
from trigone.risk.models.frozen import FrozenConfig, read_config
from trigone.study.models.inputs import cohort_digest, training_patients
from trigone.study.models.steps.job import PREDICTIONS, read_predictions
from trigone.study.plan import Plan

TRAINED = "trained"
_MOST_BIOMARKERS = 3
_FEWEST_TO_COMPARE = 10

Traits = Mapping[str, pd.Series]  # values by name and then by patient


@dataclass(frozen=True)
class Recorded:
    """The patients who have an identifier in a cohort's record, and whether they are the people that it recorded."""

    patients: set[str]
    absent: int  # the recorded patients who are not in the tables, unless it is under another identifier
    are_same: bool = True


def record_training(plan: Plan, biomarkers: pd.DataFrame) -> None:
    """Record the cohorts of the study's models, and of any earlier ones that it still holds and that have no record."""
    for endpoint in dict.fromkeys(model.endpoint for model in plan.settings.models.values()):
        digest = cohort_digest(plan.cohort, endpoint)
        if not _read(plan.folder, digest):
            traits = traits_of(plan.cohort, endpoint, biomarkers.iloc[:, :_MOST_BIOMARKERS])
            _write(plan.folder, digest, training_patients(plan.cohort, endpoint), traits)
    for config, _ in _frozen_models(plan):
        if not _read(plan.folder, config.cohort) and (patients := _cross_validated(plan, config.cohort)):
            _write(plan.folder, config.cohort, patients, {})


def same_cohorts(plan: Plan, config: FrozenConfig) -> Iterator[str]:
    """Yield the cohort's digest of each of the study's models that was trained on the same inputs as `config`.

    Corrected outcomes change the digest, but not the range and spread of the inputs, which every kind of model stores.
    """
    if ranges := _training_ranges(config):
        for other, _ in _frozen_models(plan):
            if other.patients == config.patients and _training_ranges(other) == ranges:
                yield other.cohort


def recorded_patients(plan: Plan, digest: str, traits: Traits) -> Recorded | None:
    """Look the study's patients up in the record of the cohort with this `digest`. None if there is no record.

    In the folder that wrote the record, an identifier counts whatever else has changed. A copy may serve as the
    template of another study.
    """
    members, listed = plan.cohort.membership.index, plan.cohort.recorded_patients
    if record := _read(plan.folder, digest):
        stored = set(record["patients"])
        patients = [patient for patient in members if _digest(patient) in stored]
        is_copy = record.get("folder") != _folder_digest(plan.folder)
        absent = stored.difference(map(_digest, listed))
        return Recorded(set(patients), len(absent), not (is_copy and _are_others(patients, traits, record["traits"])))
    found = _cross_validated(plan, digest)
    return Recorded(found.intersection(members), len(found - listed)) if found else None


def traits_of(cohort: Cohort, endpoint: str, biomarkers: pd.DataFrame) -> Traits:
    """What tells whether an identifier still belongs to the same person."""
    columns = {f"input {name}": values for table in (cohort.clinical, biomarkers) for name, values in table.items()}
    if outcome := cohort.outcomes.get(endpoint):
        columns["event"] = outcome.event.astype(float)
    if isinstance(outcome, Survival):
        columns["time"] = outcome.time_months
    return columns


def _are_others(patients: list[str], traits: Traits, stored: Mapping[str, list[str]]) -> bool:
    """Whether the table has been replaced by that of other people with the same identifiers, such as 1, 2 and 3.

    That is so if every trait agrees with the record no more often than it does when given to the wrong patient. Updated
    follow-up and corrected inputs leave some trait, such as age or the event, far above that.
    """
    compared = 0
    for name in traits.keys() & stored.keys():
        values, known = _texts(traits[name], patients), set(stored[name])
        if len(values) < _FEWEST_TO_COMPARE or values.nunique() < 2:
            continue
        ids, texts = values.index.tolist(), values.tolist()
        shifts = [0, *(1 + (len(ids) - 1) * i // 8 for i in range(8))]
        agreeing, *shifted = (
            sum(_digest(patient, text) in known for patient, text in zip(ids, texts[i:] + texts[:i], strict=True))
            for i in shifts
        )
        chance = sum(shifted) / len(shifted)
        beyond_chance = min(3 * math.sqrt(chance * (1 - chance / len(ids))) + 2, (len(ids) - chance) / 2)
        if agreeing - chance >= beyond_chance and agreeing:
            return False
        compared += 1
    return compared >= 2


def _frozen_models(plan: Plan) -> Iterator[tuple[FrozenConfig, Path]]:
    """Yield each of the study's models that can be read, even if it was set aside, with the path of its predictions."""
    for results in (plan.results, *sorted((plan.folder / SET_ASIDE).glob("*/"))):
        for folder in sorted(frozen_folder(results, "").glob("*/")):
            with suppress(ModelError):
                yield read_config(folder), fitted_folder(results, folder.name) / PREDICTIONS


def _training_ranges(config: FrozenConfig) -> dict[str, list[float]]:
    """Of the measured inputs. Those of an upstream model's risk depend on the outcomes."""
    risks = {risk_column(name) for name in config.parts}
    limits = (part.fit["typical"]["limits"] for part in config.parts.values())
    return {name: ends for each in limits for name, ends in each.items() if name not in risks}


def _cross_validated(plan: Plan, digest: str) -> set[str]:
    patients = set()
    for config, predictions in _frozen_models(plan):
        if config.cohort == digest:
            with suppress(TrigoneError, KeyError, ValueError):  # the table is absent or damaged
                patients.update(read_predictions(predictions).dropna(subset="fold")["patient"])
    return patients


def _write(folder: Path, digest: str, patients: Iterable[str], traits: Traits) -> None:
    ids = sorted(set(patients))
    values = {name: _texts(each, ids) for name, each in traits.items()}
    record = {
        "format": 1,
        "folder": _folder_digest(folder),
        "patients": sorted(map(_digest, ids)),
        "traits": {name: sorted(_digest(*pair) for pair in each.items()) for name, each in values.items()},
    }
    write_text(_path(folder, digest), json.dumps(record))


def _read(folder: Path, digest: str) -> dict | None:
    try:
        record = json.loads(_path(folder, digest).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and {"patients", "traits"} <= record.keys() else None


def _path(folder: Path, digest: str) -> Path:
    return folder / TRAINED / f"{Path(digest).name}.json"


def _folder_digest(folder: Path) -> str:
    return _digest(folder.resolve().as_uri())


def _texts(values: pd.Series, patients: list[str]) -> pd.Series:
    known = values.reindex(patients).dropna().astype(object)
    return known.map(lambda value: key(value) if isinstance(value, str) else f"{value:z.4g}")


def _digest(*texts: str) -> str:
    return xxhash.xxh3_64_hexdigest("\0".join(texts).encode())
