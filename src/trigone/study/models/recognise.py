"""Recognising a frozen model's training patients among those whom it is asked to predict."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trigone.cohort.split import SPLITS, read_splits
from trigone.pipeline.digests import Digests
from trigone.risk.models import overlap
from trigone.risk.models.applicability import TrainingRange
from trigone.risk.models.fingerprints import MARGIN_BITS, bits_of, read_fingerprints
from trigone.risk.models.frozen import FrozenConfig
from trigone.risk.models.overlap import Overlap
from trigone.study.biomarker_table import StudyMeasurements
from trigone.study.models.inputs import all_tables, cohort_digest, image_contents, training_patients
from trigone.study.models.steps.job import ModelInputs
from trigone.study.models.trained import recorded_patients, same_cohorts, traits_of
from trigone.study.plan import Plan

_FEW_VALUES = 10


def recognise(
    plan: Plan,
    measurements: StudyMeasurements,
    given: Mapping[str, ModelInputs],
    model: Path,
    config: FrozenConfig,
    digests: Digests,
) -> Overlap:
    """Try every way that the model and the study allow. An identifier alone counts only in the study of its record."""
    cohort, stored = plan.cohort, read_fingerprints(model, config.cohort)
    tables, images = all_tables(given.values()), image_contents(plan, measurements, plan.modalities, digests)
    traits = traits_of(cohort, config.endpoint, measurements.biomarkers)
    records = [recorded_patients(plan, digest, traits) for digest in (stored.cohorts if stored else [config.cohort])]
    if not (stored or any(records)):
        records = [recorded_patients(plan, digest, traits) for digest in same_cohorts(plan, config)] or records
    named = {patient for record in records if record for patient in record.patients}
    are_same = any(record.are_same for record in records if record and record.patients)
    ways: dict[str, Collection[str]] = {}
    if any(records):
        ways[overlap.BY_RECORD] = named if are_same else ()
    if config.endpoint in cohort.outcomes:
        is_same = cohort_digest(cohort, config.endpoint) == config.cohort
        ways[overlap.BY_COHORT] = training_patients(cohort, config.endpoint) if is_same else ()
    if stored and stored.images:
        ways[overlap.BY_IMAGES] = stored.by_images(images)
    if stored and stored.groups:
        ways[overlap.BY_INPUTS] = stored.by_inputs(tables)
    by_part = {name: pd.concat(each.tables.values(), axis="columns") for name, each in given.items() if each.tables}
    if by_part := {name: table for name, table in by_part.items() if _can_summarise(table, config, name)}:
        ways[overlap.BY_SUMMARIES] = {patient for ids in _same_summaries(plan, config, by_part) for patient in ids}
        if not (stored or any(map(len, ways.values()))) and (patients := _with_extremes(plan, config, by_part)):
            ways[overlap.BY_EXTREMES] = patients
    found = dict(sorted({patient: way for way, patients in reversed(ways.items()) for patient in patients}.items()))
    result = Overlap(found, tuple(ways), unrecognisable=0, namesakes=len(named - found.keys()))

    has_all = len(found) >= (stored.patients if stored else config.patients) and overlap.BY_EXTREMES not in ways
    if has_all or all(record and record.are_same and not record.absent for record in records):
        return result
    if not stored:
        return replace(result, unrecognisable=None)
    outcome = cohort.outcomes.get(config.endpoint)
    with_inputs = {image.patient for image in images}.union(*(table.dropna(how="all").index for table in tables))
    validating = with_inputs.intersection(outcome.event.index if outcome else ()) - found.keys()
    unchecked = validating - stored.comparable(tables, images) if stored.recognisable else set()
    unrecognisable = stored.patients - max(stored.recognisable, len(found))
    return replace(result, unrecognisable=unrecognisable, unchecked=len(unchecked))


def _can_summarise(table: pd.DataFrame, config: FrozenConfig, part: str) -> bool:
    """Whether an input has so many values that no other cohort shares its range and spread by chance."""
    limits = config.parts[part].fit["typical"]["limits"]
    return any(table[name].nunique() >= _FEW_VALUES for name in limits if name in table)


def _same_summaries(plan: Plan, config: FrozenConfig, tables: Mapping[str, pd.DataFrame]) -> Iterator[pd.Index]:
    """Yield each cohort whose inputs give exactly the training range that the model stores, whatever its outcomes."""
    member, outcome = plan.cohort.membership, plan.cohort.outcomes.get(config.endpoint)
    candidates = [member.index, *(member.index[member == name] for name in member.unique())]
    if outcome:
        candidates += [ids[ids.isin(outcome.event.index)] for ids in candidates]
    for name, table in tables.items():
        stored = {key: ends for key, ends in config.parts[name].fit["typical"]["limits"].items() if key in table}
        for ids in candidates:
            own = table.loc[ids, list(stored)]
            if (own.nunique() < _FEW_VALUES).all():
                continue
            limits = TrainingRange.of(own).limits
            if limits.keys() == stored.keys() and np.allclose([*limits.values()], [*stored.values()], 1e-9, 0):
                yield table.loc[ids].dropna(how="all").index


def _with_extremes(plan: Plan, config: FrozenConfig, tables: Mapping[str, pd.DataFrame]) -> set[str]:
    """For a model without digests: the patients who have had a fold here, if the model evidently came from them.

    A regression stores the lowest and highest training value of each input, and those stay when patients are added.
    """
    folds = read_splits(plan.folder / SPLITS).reindex(columns=["fold"])["fold"].dropna()
    ids = plan.cohort.membership.index.intersection(folds.index)
    evidence: dict[str, float] = {}  # in bits, by input
    for part, table in tables.items():
        for name, ends in config.parts[part].fit["config"].get("ranges", {}).items():
            if name in table and (holders := table.loc[ids, name].isin(ends)).any():
                bits = bits_of(table.loc[ids, name])[holders] - math.log2(len(ids))
                evidence[name] = bits.clip(lower=0).sum() if holders.sum() == len(ends) else 0.0
    ends_stored = sum(len(part.fit["config"].get("ranges", {})) for part in config.parts.values())
    by_chance = 2 * ends_stored**0.5  # many inputs give many chances of a match
    return set(ids) if sum(evidence.values()) >= MARGIN_BITS + by_chance else set()
