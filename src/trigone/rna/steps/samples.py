"""From the user's expression files to one column of counts and of TPM for each patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from trigone.core.errors import InputError, collect_problems, raise_if_problems
from trigone.core.progress import Progress
from trigone.core.stored import KeyFields
from trigone.core.text import counted, quoted
from trigone.io.gdc import read_sample_sheet, read_star_counts, star_files
from trigone.io.gene_sets import read_symbols
from trigone.io.matrix import Matrix, read_matrix
from trigone.io.sample_table import read_samples
from trigone.io.stored_matrix import save_matrix
from trigone.io.table import write_table
from trigone.rna.samples import choose_samples
from trigone.rna.scale import check_counts, check_tpm
from trigone.rna.steps.match_samples import UNLISTED, UNMATCHED, by_name, by_table, counterparts


@dataclass(frozen=True)
class ExpressionFiles:
    """The paths of `[rna]`, and the patients whom samples may belong to."""

    paths: Mapping[str, Path]  # by setting: counts, tpm, gdc, samples, symbols
    estimated: bool
    patients: frozenset[str]  # those who are analysed
    recorded: frozenset[str]  # those, and the patients whom the study excludes

    key_fields: ClassVar[KeyFields] = ("paths", "estimated", "patients", "recorded")


@dataclass(frozen=True)
class ExpressionData:
    """`matrices` has "counts", "tpm" or both, by patient. `samples` gives the `reason` for each exclusion."""

    matrices: dict[str, Matrix]
    samples: pd.DataFrame
    notes: list[str]


def store_expression(*, out: Path, progress: Progress, files: ExpressionFiles) -> dict:
    """Write `counts.npz`, `tpm.npz` and `samples.csv`."""
    read = read_expression(files, progress)
    for name, matrix in read.matrices.items():
        save_matrix(matrix, out / f"{name}.npz")
    is_withheld = read.samples["patient"].isin(files.recorded - files.patients)  # they may have withdrawn consent
    write_table(read.samples.loc[~is_withheld, ["sample", "patient", "batch", "reads", "reason"]], out / "samples.csv")
    used, unused = read.samples.query("reason == ''"), read.samples.query("reason != ''")
    return {
        "genes": {name: len(matrix.values) for name, matrix in read.matrices.items()},
        "batches": dict(zip(used["patient"], used["batch"], strict=True)),
        "unused": unused[["patient", "sample", "reason"]].to_numpy().tolist(),
        "notes": read.notes,
    }


def read_expression(files: ExpressionFiles, progress: Progress) -> ExpressionData:
    read = _from_gdc(files, progress) if "gdc" in files.paths else _from_matrices(files, progress)
    first = next(iter(read.matrices.values()))
    samples = read.samples.assign(reads=read.samples["sample"].map(first.values.sum()))
    samples["reason"] = choose_samples(samples, _deciding_file(files).name)
    chosen = samples[samples["reason"] == ""].set_index("patient")["sample"].sort_index()
    if chosen.empty:
        raise InputError("The samples of the study's patients have no reads. Check the expression files.")
    symbols = read_symbols(files.paths["symbols"]) if "symbols" in files.paths else {}
    matrices = {}
    notes = list(read.notes)
    for kind in list(read.matrices):
        source = files.paths.get(kind, files.paths.get("gdc", Path())).name
        matrix = read.matrices.pop(kind)
        columns = chosen.map(counterparts(list(samples["sample"]), list(matrix.values)))
        if lacking := list(chosen[columns == ""]):
            raise InputError(f"{source} lacks {quoted(lacking, 3)}. Give counts and TPM the same samples and names.")
        matrices[kind] = matrix = _with_symbols(matrix.of(columns), symbols)
        raise_if_problems(_duplicate_samples(source, matrix.values))
        if matrix.repeated and "gdc" not in files.paths:
            notes.append(f"In {source}, {counted(matrix.repeated, 'row')} repeated a gene and added to its values.")
    return ExpressionData(matrices, samples, notes)


def _deciding_file(files: ExpressionFiles) -> Path:
    """The file that says whose each sample is."""
    return next(files.paths[key] for key in ("samples", "counts", "tpm") if key in files.paths)


def _from_gdc(files: ExpressionFiles, progress: Progress) -> ExpressionData:
    folder = files.paths["gdc"]
    source = files.paths["samples"].name
    sheet = read_sample_sheet(files.paths["samples"])
    samples = _restrict_to_study(by_table(list(sheet["sample"]), sheet, source, files.recorded), files, source)
    wanted = sheet[(samples["reason"] == "").to_numpy()]
    counts, tpm = read_star_counts(folder, dict(zip(wanted["sample"], wanted["file"], strict=True)), progress)
    unlisted = star_files(folder).keys() - set(sheet["file"])
    notes = [f"{source} does not list {counted(len(unlisted), 'file')} of {folder.name}."] if unlisted else []
    return ExpressionData({"counts": counts, "tpm": tpm}, samples, notes)


def _from_matrices(files: ExpressionFiles, progress: Progress) -> ExpressionData:
    paths = {kind: files.paths[kind] for kind in ("counts", "tpm") if kind in files.paths}
    matrices = {}
    problems: list[str] = []
    for kind, path in paths.items():
        with collect_problems(problems):
            matrices[kind] = _upright_matrix(path, files, progress)
    raise_if_problems(problems)
    first = next(iter(paths))
    names = list(matrices[first].values)
    if table := files.paths.get("samples"):
        found = by_table(names, read_samples(table), table.name, files.recorded, matrices[first].tissues)
    else:
        found = by_name(names, files.recorded, matrices[first].tissues)
    found = _restrict_to_study(found, files, paths[first].name)
    # A column that matches no patient may describe the genes, so its values say nothing about the matrix's scale.
    matched = found["sample"][~found["reason"].isin([UNLISTED, UNMATCHED])]
    for kind, matrix in matrices.items():
        columns = matrix.values.columns.intersection(matched.map(counterparts(names, list(matrix.values))))
        values = matrix.values[columns] if 0 < len(columns) < matrix.values.shape[1] else matrix.values
        with collect_problems(problems):
            if kind == "counts":
                check_counts(values, paths[kind].name, estimated=files.estimated)
            else:
                check_tpm(values, paths[kind].name)
    raise_if_problems(problems)
    return ExpressionData(matrices, found, [])


def _upright_matrix(path: Path, files: ExpressionFiles, progress: Progress) -> Matrix:
    matrix = read_matrix(path, progress=progress)
    patients_in_rows = by_name(list(matrix.values.index[:200]), files.recorded)["patient"]
    if patients_in_rows.str.contains(r"\D").mean() > 0.5:
        raise InputError(f"{path.name} has a row for each patient. Transpose it, so that each row is a gene.")
    return matrix


def _restrict_to_study(samples: pd.DataFrame, files: ExpressionFiles, source: str) -> pd.DataFrame:
    """`samples`, with a reason added for those of excluded patients. Raises if no sample can be used."""
    if samples["reason"].isin([UNLISTED, UNMATCHED]).all():
        raise InputError(
            f"No sample of {source} (such as {quoted(samples['sample'][:1])}) matches a patient of the study (such as "
            f"{quoted(sorted(files.recorded)[:1])}). Spell them alike, or pair them in a table with the columns sample "
            "and patient, which `samples` names."
        )
    excluded = (samples["reason"] == "") & ~samples["patient"].isin(files.patients)
    samples = samples.assign(reason=samples["reason"].mask(excluded, "The patient is left out of the study"))
    if (samples["reason"] != "").all():
        raise InputError(f"No sample of {source} can be used: {quoted(samples['reason'].unique())}.")
    return samples


def _with_symbols(matrix: Matrix, symbols: Mapping[str, str]) -> Matrix:
    named = [symbols.get(gene, symbol) for gene, symbol in matrix.symbols.items()]
    return replace(matrix, symbols=pd.Series(named, matrix.symbols.index, dtype=object))


def _duplicate_samples(source: str, values: pd.DataFrame) -> Iterator[str]:
    first_with: dict[int, str] = {}
    for patient, column in values.items():
        if (other := first_with.setdefault(hash(column.to_numpy().tobytes()), patient)) != patient:
            yield f'{source}: "{other}" and "{patient}" have the same values, so one sample is there twice. Remove one.'
