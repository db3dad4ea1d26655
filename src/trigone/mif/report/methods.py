"""How the mIF biomarkers were measured, for the report."""

from collections.abc import Mapping

from trigone.mif.frozen import Method
from trigone.mif.plan import MeasuredImage, MifImage


def methods_text(method: Method, entries: Mapping[str, MifImage], done: Mapping[str, MeasuredImage]) -> list[str]:
    """How the mIF biomarkers were measured."""
    settings, jobs = method.settings, [entries[name].job for name in done]
    images, has_buds = [job for job in jobs if not job.is_table], any(each.features.has_buds for each in done.values())
    masked, tables = sum(bool(job.labels) for job in images), len(jobs) - len(images)
    sources = {threshold.is_users for each in done.values() for threshold in each.thresholds.values()}
    epithelium = method.models.get("epithelium")
    origin = f"the model {epithelium}" if epithelium else "the smoothed epithelial marker, with nuclei filled in"
    cells = {
        f"Nuclei in mIF images were segmented by the model {method.models['nuclei']}.": len(images) > masked,
        f"For {masked:,} image(s), label masks made elsewhere were used.": masked,
        f"Each marker was averaged over the nucleus and {settings.radius_um:g} µm around it.": images,
        f"For {tables:,} image(s), cells were read from tables made elsewhere, with any calls that they had.": tables,
        "A cell was positive at or above a threshold fixed for each marker and staining batch.": sources,
        "Thresholds that the authors did not set were the median, over development images with positive cells, of "
        "the level that parted those from the background; outcomes played no part.": False in sources,
        "Images were measured with the frozen model's settings and thresholds.": method.frozen is not None,
    }
    regions = {
        f"Tissue was the area of the cells, with gaps under {settings.tissue_gap_um:g} µm closed.": True,
        f"The epithelium was found from {origin}.": has_buds and images,
        f"In tables, epithelial cells within {settings.bud_link_um:g} µm counted as connected.": has_buds and tables,
        "A tumour bud was a connected epithelial object with one to four nuclei, not cut by the image's edge. The "
        f"tumour was the main mass of larger nests less than {settings.tumour_gap_um:g} µm apart.": has_buds,
        "Where the tissue, the tumour or areas to exclude had been outlined, the outlines were used instead.": any(
            job.outline or job.annotations or job.artefacts for job in jobs
        ),
        f"Front-in and front-out lay {settings.front_um:g} µm to each side of the tumour's border with other tissue, "
        "and the core was the rest of the tumour.": any(
            set(each.features.regions) - {"tissue"} for each in done.values()
        ),
    }
    correction = "no" if settings.correction == "none" else f"the {settings.correction}"
    pooling = {
        f"Cross-type Ripley's L was computed in each image's tissue with {correction} edge correction.": any(
            each.features.pairs for each in done.values()
        ),
        "Over a patient's images of one section, counts and areas were summed, and K was averaged by centres.": True,
    }
    return (
        [" ".join(text for text, holds in part.items() if holds) for part in (cells, regions, pooling)] if done else []
    )
