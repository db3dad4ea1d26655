"""The multiplex immunofluorescence of a study: images, and cell tables made elsewhere."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trigone.core.collecting import collect_problems
from trigone.core.errors import InputError, raise_if_problems
from trigone.core.words import counted, listed, quoted
from trigone.mif.features import FeatureSet, unmeasured_pairs
from trigone.mif.markers import slug
from trigone.mif.panel import Panel, read_panel
from trigone.mif.proposing import section_name
from trigone.mif.thresholds import EDITS_FILE, read_edits
from trigone.study import mif_reporting
from trigone.study.images import ImageRow
from trigone.study.mif_drafting import draft_mif
from trigone.study.mif_method import InputForm, Method
from trigone.study.mif_steps import MifImage, MifRun
from trigone.study.modality import Call, Draft, Measurements, Modality, ModalityContext, StepRunner
from trigone.study.settings import EDITS, IMAGES
from trigone.workflows.mif_job import CELLS, CellJob


class Mif(Modality):
    def __init__(self, context: ModalityContext) -> None:
        super().__init__(context)
        self.method, self.entries = (
            Method(context.settings.mif, {}),
            {name: self._entry(row) for name, row in context.images.items()},
        )
        with collect_problems(self.problems):
            edits = read_edits(context.folder / EDITS / EDITS_FILE)
            self.method = Method.of(context.settings.mif, context.folder, edits)
            if context.frozen:
                self.method = self.method.following(context.frozen, context.settings.mif)
            self._give_panels()

    @classmethod
    def draft(cls, folder: Path, files: Sequence[Path]) -> Draft:
        return draft_mif(folder, files)

    def _entry(self, row: ImageRow) -> MifImage:
        context, drawn = self.context, self.context.folder / EDITS / "outlines" / f"{row.name}.geojson"
        job = CellJob(row.path, row.mpp, row.region, annotations=drawn if drawn.exists() else row.annotations)
        job = replace(job, artefacts=row.artefacts)
        folders = (parent / "images" / row.name for parent in (context.results, context.derived))
        return MifImage(job.with_mask(row.mask), None, row.section, row.patient in context.development, *folders)

    def _give_panels(self) -> None:
        context = self.context
        default = context.folder / context.settings.mif.panel if context.settings.mif.panel else None
        paths = {name: row.panel or default for name, row in context.images.items()}
        panels = {path: self._read_panel(path) for path in dict.fromkeys(paths.values()) if path}
        self.entries = {
            name: replace(entry, panel=panels.get(paths[name] or Path())) for name, entry in self.entries.items()
        }
        if self.method.frozen is not None:
            raise_if_problems(dict.fromkeys(self._match_frozen()))
            self._settle([(batch.section, batch.panel) for batch in self.method.frozen])
        elif panels:
            if without := [context.images[name].row for name, path in paths.items() if not path]:
                raise InputError(
                    f"{IMAGES}, row {without[0]}: other mIF images have a panel, and this one needs one too."
                )
            self._name_sections()
            self._settle([(entry.section, entry.panel) for entry in self.entries.values() if entry.panel])

    def _read_panel(self, path: Path) -> Panel:
        panel, folder = read_panel(path), self.context.folder
        name = path.relative_to(folder).with_suffix("").as_posix() if path.is_relative_to(folder) else panel.name
        return replace(panel, name=name)

    def _name_sections(self) -> None:
        """Panels of different markers are different sections, whether or not `images.csv` names them."""
        unnamed = {name: entry.panel for name, entry in self.entries.items() if entry.panel and not entry.section}
        if len({str(panel.design) for panel in unnamed.values()}) > 1:
            self.entries |= {
                name: replace(self.entries[name], section=section_name(own)) for name, own in unnamed.items()
            }

    def _match_frozen(self) -> Iterator[str]:
        """Give each image its batch's section and panel. Where only its channels can tell, measuring does it."""
        inputs = [InputForm(value) for value in self.context.frozen.record["inputs"]] if self.context.frozen else []
        for name, entry in self.entries.items():
            if _form(entry.job) not in inputs:
                wanted = listed(form.label for form in inputs)
                yield f"The model's patients had no {_form(entry.job).label}, whose counts differ. Give {wanted}."
            fitting = self.method.frozen_batches(entry.section, entry.panel)
            if len(fitting) == 1:
                self.entries[name] = replace(entry, section=fitting[0].section, panel=entry.panel or fitting[0].panel)
            elif entry.panel or not fitting:
                what = f"The panel {entry.panel.name}" if entry.panel else f'The section "{entry.section}"'
                yield (
                    f"{what} fits {'several' if fitting else 'none'} of the model's panels, "
                    f"{self.method.frozen_panels()}. Use the model's sections, markers and thresholds, and name the "
                    "panel file as its batch's was."
                )

    def _settle(self, panels: Sequence[tuple[str, Panel]]) -> dict[str, FeatureSet]:
        """Each section's features. It refuses panels that disagree, and settings or edits that name nothing."""
        sets: dict[str, FeatureSet] = {}
        problems = []
        for section, panel in dict.fromkeys(panels):
            own = self.method.features(section, panel)
            if sets.setdefault(slug(section), own) != own:
                problems.append(
                    f'{IMAGES}: the panel {panel.name} has other markers or roles than others of section "{section}". '
                    "Make them alike and list them in one order, or give it a section of its own."
                )
        problems += unmeasured_pairs(self.method.settings, list(sets.values()))
        markers = list(dict.fromkeys(marker.name for _, panel in panels for marker in panel.called))
        problems += [
            f'{edit.origin}: no panel has the marker "{edit.marker}". Write {quoted(markers, last="or")}.'
            for edit in self.method.edits
            if panels and not any(edit.is_for(marker) for marker in markers)
        ]
        raise_if_problems(problems)
        self.biomarker_names = [name for each in sets.values() for name in each.dictionary()["name"]]
        return {each.section: each for each in sets.values()}

    def sources(self, row: ImageRow) -> list[Path]:
        return [row.path, *filter(None, [self.entries[row.name].job.labels])]

    def image_check(self, row: ImageRow) -> Call:
        entry = self.entries[row.name]
        return "trigone.workflows.check_mif:check_image", {"job": entry.job, "panel": entry.panel}

    def _models_used(self) -> list[str]:
        images = [entry.job for entry in self.entries.values() if not entry.job.is_table]
        return [kind for kind in self.method.models if kind != "nuclei" or not all(job.labels for job in images)]

    def model_checks(self) -> Iterable[Call]:
        function = "trigone.workflows.check_cell_model:check_cell_model"
        return [(function, {"model": self.method.models[kind]}) for kind in self._models_used()]

    def measure(self, runner: StepRunner, images: Mapping[str, ImageRow], device: str) -> Measurements:
        method, entries = self.method, {name: self.entries[name] for name in images}
        (run := MifRun(method, device)).run(runner, entries)
        done = {name: run.done[name] for name in images if name in run.done}
        given = [(entry.section, entry.panel) for entry in self.entries.values() if entry.panel]
        batches = run.batches if method.frozen is None else method.frozen
        sets = self._settle([*given * (method.frozen is None), *((batch.section, batch.panel) for batch in batches)])
        dictionary = pd.concat([each.dictionary() for each in sets.values()] or [FeatureSet("").dictionary()])
        tallies: dict[str, dict[str, list]] = {}
        for name, each in done.items():
            tallies.setdefault(images[name].patient, {}).setdefault(each.batch.section, []).append(
                each.summary["tally"]
            )
        rows = [
            {name: value for section, own in sections.items() for name, value in sets[section].pooled(own).items()}
            for sections in tallies.values()
        ]
        records = [
            mif_reporting.image_record(name, images[name].patient, entries[name], each, method, self.context.results)
            for name, each in done.items()
        ]
        record, references = method.record(batches, self._models_used())
        record["inputs"] = sorted({_form(entries[name].job) for name in done})
        return Measurements(
            pd.DataFrame(rows, list(tallies), dictionary["name"].tolist(), float),
            run.failed,
            records,
            mif_reporting.methods(method, entries, done),
            {row.name: f"{row.meaning}, {row.unit}." for row in dictionary.itertuples()},
            [mif_reporting.exhibit(run, records, dictionary)] if done else [],
            {"cells": {name: entries[name].called / CELLS for name in done}},
            record,
            references,
            [*mif_reporting.threshold_notes(run), *self._edit_notes(run)],
        )

    def _edit_notes(self, run: MifRun) -> Iterator[str]:
        places = [(each.batch.section, each.batch.panel.name, name) for name, each in run.done.items()]
        for edit in self.method.edits:
            if not any(edit.applies(edit.marker, *place) for place in places):
                yield f"{edit.origin} applies to no measured image. Check its section, batch and image."
        own = {edit.image for edit in self.method.edits if edit.image in run.done}
        if own and self.method.frozen is not None:
            yield f"For {counted(len(own), 'image')}, {EDITS}/{EDITS_FILE} replaces a threshold of the model."


def _form(job: CellJob) -> InputForm:
    return InputForm.TABLE if job.is_table else InputForm.IMAGE
