"""Linking each file to its patient, by the name of the file or of its folders."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,6}$", re.IGNORECASE)
_PATIENT_WORDS = {"p", "pt", "pat", "patient", "case", "subject", "id"}
_COUNTER_WORDS = {"slide", "scan", "image", "img", "section", "level", "block", "core", "roi", "region", "batch", "tma"}


@dataclass(frozen=True)
class _Match:
    start: int
    stop: int
    patients: tuple[str, ...]  # several where their spellings cannot be told apart


def link_files(paths: Sequence[str], patients: Sequence[str]) -> dict[str, str | None]:
    """The patient whom each relative path names, or None if it names nobody or more than one.

    The file's name decides, or else the nearest folder that names anyone. Case, separators and leading zeros do not
    count. Only a whole identifier matches, so "P1" is not in "P10", and a TCGA barcode is in the names of its slides.
    """
    index = _Index(patients)
    return {path: index.patient_of(path) for path in paths}


def _tokens(text: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(unicodedata.normalize("NFKC", text).casefold()))


def _normalised(tokens: Sequence[re.Match[str]]) -> tuple[str, ...]:
    return tuple(token[0].lstrip("0") for token in tokens)


class _Index:
    def __init__(self, patients: Sequence[str]) -> None:
        self._patients: dict[tuple[str, ...], list[str]] = {}
        for patient in dict.fromkeys(patients):
            self._patients.setdefault(_normalised(_tokens(patient)), []).append(patient)
        self._lengths = sorted({len(key) for key in self._patients} - {0})

    def patient_of(self, path: str) -> str | None:
        *folders, file = re.split(r"[/\\]", path)
        names = [_EXTENSION.sub("", file), *reversed(folders)]
        found = [patients for patients in map(self._named_in, names) if patients]
        if not found or len(found[0]) > 1:
            return None
        (patient,) = found[0]
        # In "7/1.svs" either number may be the patient.
        return None if patient.isdecimal() and any(others != found[0] for others in found) else patient

    def _named_in(self, name: str) -> set[str]:
        matches = list(self._matches(_tokens(name)))
        return {
            patient
            for match in matches
            if not any(other != match and other.start <= match.start and match.stop <= other.stop for other in matches)
            for patient in match.patients
        }

    def _matches(self, tokens: list[re.Match[str]]) -> Iterator[_Match]:
        normalised = _normalised(tokens)
        for length in self._lengths:
            for start in range(len(tokens) - length + 1):
                stop = start + length
                patients = self._patients.get(normalised[start:stop])
                if patients and _is_whole_identifier(tokens, start, stop):
                    yield _Match(start, stop, _closest(patients, tokens[start:stop]))


def _closest(patients: list[str], tokens: list[re.Match[str]]) -> tuple[str, ...]:
    """Among identifiers such as "7" and "007", those that are written exactly as in the name, or else all."""
    written = tokens[0].string[tokens[0].start() : tokens[-1].end()]
    return tuple([patient for patient in patients if patient.casefold() == written] or patients)


def _is_whole_identifier(tokens: list[re.Match[str]], start: int, stop: int) -> bool:
    def joined(place: int) -> bool:
        return 0 < place < len(tokens) and tokens[place - 1].end() == tokens[place].start()

    # Letters may follow a number, as a block does in "P1a"; the "40" of "40x" and the "b1" of "b1f3" name nobody.
    if joined(stop) and (tokens[stop][0].isdecimal() or tokens[stop][0] == "x" or joined(stop + 1)):
        return False
    before = tokens[start - 1][0] if start else ""
    if before in _PATIENT_WORDS and not joined(start - 1):
        return True
    if stop - start == 1 and tokens[start][0].isdecimal():  # names are full of numbers: only the first may be a patient
        first = not any(token[0].isdecimal() for token in tokens[:start])
        return first and not joined(start) and before not in _COUNTER_WORDS
    return not joined(start)
