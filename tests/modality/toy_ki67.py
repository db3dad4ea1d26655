"""A toy modality, as another package would write it. An "image" is a text file with each nucleus's Ki-67 intensity."""

import numpy as np
import pandas as pd
from PIL import Image

from trigone.core.errors import ImageError
from trigone.core.layout import OVERVIEW, image_folder
from trigone.core.records import ReportSection
from trigone.core.settings import Section
from trigone.modality.base import Draft, Measurements, Modality
from trigone.modality.frozen import FrozenAssets
from trigone.modality.image_set import ImageSet
from trigone.pipeline.step import Step


class Ki67Settings(Section):
    threshold: float = 0.5


class Ki67(Modality[Ki67Settings]):
    biomarker_names = ("Ki67_index",)

    @classmethod
    def draft(cls, folder, files):
        own = [path for path in files if path.suffix == ".ki67"]
        return Draft(rows=[{"path": path.relative_to(folder).as_posix()} for path in own], claimed=set(own))

    def image_check(self, row):
        return "toy_ki67:check_image", {"path": row.path}

    def measure(self, runner, images, device):
        context = self.context
        threshold = context.frozen.record["threshold"] if context.frozen else context.settings.threshold
        folders = {name: image_folder(context.results, name) for name in images}
        steps = {}
        for name, row in images.items():
            files, arguments = {"image": [row.path]}, {"path": row.path, "threshold": threshold}
            steps[name] = [Step("ki67", 1, "toy_ki67:count_nuclei", folders[name], files, arguments)]
        image_set = ImageSet(runner, images)
        summaries = image_set.run(steps)

        counts = pd.DataFrame(summaries.values(), index=[images[name].patient for name in summaries])
        counts = counts.groupby(level=0)[["positive", "nuclei"]].sum()
        pictures = {name: folders[name].relative_to(context.results) / OVERVIEW for name in summaries}
        return Measurements(
            biomarkers=pd.DataFrame({"Ki67_index": counts["positive"] / counts["nuclei"]}),
            failed=image_set.failed,
            images=[image_set.record(images[name], picture) for name, picture in pictures.items()],
            methods=[f"Nuclei brighter than {threshold:g} were Ki-67 positive."],
            definitions={"Ki67_index": "The proportion of nuclei that are Ki-67 positive."},
            report_sections=[ReportSection("toy_ki67:add_section", "", {"nuclei": int(counts["nuclei"].sum())})],
            assets=FrozenAssets({"threshold": threshold}),
        )


def read_intensities(path):
    try:
        return np.loadtxt(path)
    except ValueError as error:
        raise ImageError(f"{path.name} does not hold intensities.") from error


def check_image(*, progress, path):
    read_intensities(path)


def count_nuclei(*, out, progress, path, threshold):
    positive = read_intensities(path) > threshold
    Image.fromarray(positive.reshape(10, -1)).convert("RGB").save(out / OVERVIEW)
    return {"positive": int(positive.sum()), "nuclei": len(positive)}


def add_section(page, *, results, nuclei):
    page.section("Ki-67 counts")
    page.text(f"{nuclei:,} nuclei were counted.")
