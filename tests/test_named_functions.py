"""Steps and report sections name their functions as text, which no linter follows."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import trigone
from trigone.modality.registry import MODALITIES
from trigone.risk.model_settings import KINDS

SOURCE = Path(trigone.__file__).parent


def test_every_function_that_is_named_as_text_exists():
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    names = set(re.findall(r'"(trigone[\w.]*:\w+)"', source))
    assert "trigone.study.report_step:write_report" in names
    assert all(callable(resolve_name(name)) for name in names)


@pytest.mark.parametrize("name", MODALITIES)
def test_a_modality_has_its_classes(name):
    registration = MODALITIES[name]
    classes = registration.modality_class(), registration.settings_class(), registration.results_class()
    assert all(each.__module__.startswith(f"trigone.{name}.") for each in classes)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_model_has_its_class(kind):
    assert callable(resolve_name(f"trigone.risk.kinds.{KINDS[kind].implementation}").fit)
