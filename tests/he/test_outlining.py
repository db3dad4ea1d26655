import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from making import box, feature, write_geojson, write_tiff

from trigone.core.errors import InputError
from trigone.he.annotate.prompts import outline_prompts
from trigone.he.annotate.run import find_slides
from trigone.he.outlining import Outliner
from trigone.io import open_slide
from trigone.io.geojson import read_annotations

# Centres and radii in µm, on a slide of 4,000 by 3,000 µm. The last has a hole.
DISCS = (90, 100, 70), (2500, 1500, 120), (3880, 2900, 80), (1200, 2000, 700), (2900, 600, 180)
TRUTH = [shapely.Point(x, y).buffer(radius) for x, y, radius in DISCS]
TRUTH[-1] -= shapely.Point(2900, 600).buffer(60)


class Threshold:
    """In SAM's place: its surest mask for a point is everything, and its next whatever is dark."""

    name, input_px, fields = "threshold", 256, 0

    def embed(self, pixels):
        self.fields += 1
        return 128.0 - pixels[..., 1]

    def masks(self, dark, prompt_px):
        assert all(0 <= value <= self.input_px for value in prompt_px)
        return np.stack([np.ones_like(dark), dark] if len(prompt_px) == 2 else [dark])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    pixels = np.full((750, 1000, 3), 240, np.uint8)
    pixels[shapely.contains_xy(shapely.union_all(TRUTH), *(4 * np.mgrid[:750, :1000][::-1] + 2))] = 20
    return write_tiff(tmp_path_factory.mktemp("discs") / "discs.tif", pixels, 4)


@pytest.fixture(scope="module")
def slide(path):
    with open_slide(path) as opened:
        yield opened


def overlap(first, second):
    return (first & second).area / (first | second).area


def test_clicks_and_boxes_of_any_size_land_on_what_was_planted(slide):
    outliner = Outliner(sam := Threshold(), slide)
    for index, click in {0: (90, 100), 1: (2450, 1520), 2: (3900, 2900), 4: (3020, 600)}.items():
        assert overlap(found := outliner.at(*click), TRUTH[index]) > 0.88 and found.is_valid
    assert len(found.interiors) == 1
    assert outliner.at(2500, 1500).equals(outliner.at(2450, 1520)) and sam.fields == 4
    assert overlap(outliner.within(*TRUTH[3].buffer(40).bounds), TRUTH[3]) > 0.95
    assert overlap(outliner.within(2500, 1300, 2700, 1700), TRUTH[1] & shapely.box(2500, 0, 4000, 3000)) > 0.88
    assert outliner.at(3500, 1500).is_empty and outliner.at(-50, 100).is_empty


@given(st.floats(0, 4000), st.floats(0, 3000), st.floats(0, 1), st.floats(0, 1))
def test_a_prompt_lies_in_its_field(slide, x, y, across, down):
    prompt = shapely.MultiPoint([(x, y), (x * across, y * down)])
    left, top, side = Outliner(Threshold(), slide).field(prompt)
    assert shapely.box(left, top, left + side, top + side).buffer(1e-6).covers(prompt)


def points(*xy_um, label):
    return feature(label=label) | {"geometry": {"type": "MultiPoint", "coordinates": np.divide(xy_um, 4).tolist()}}


def test_prompts_become_outlines_and_everything_else_stays(tmp_path, path):
    locked = feature(box(0, 300, 50, 350), label="Stroma")
    locked["properties"]["isLocked"] = True
    drawn = write_geojson(
        tmp_path / "drawn.geojson",
        points((2500, 1500), (2520, 1500), (3500, 1500), label="Vessel"),
        feature(box(115, 315, 485, 685), label="Tumor", name="nest"),
        feature(box(800, 300, 900, 400), label="Fat"),
        feature(box(0, 0, 1000, 750), label="Region*"),
        feature(box(0, 400, 50, 450), label="Muscularis"),
        feature([[0, 0], [40, 0], [0, 40], [0, 0]]),
        locked,
    )
    (tmp_path / "images.csv").write_text(f"patient,path,annotations\nP1,{path},{drawn}\nP2,{path},\n")
    done = outline_prompts(find_slides([tmp_path / "images.csv"]), tmp_path / "out", Threshold(), keep=["muscle"])
    assert done.counts.to_numpy().tolist() == [["discs", 5, 2, 2, 4]] and "no annotations" in done.failed[0]
    (again,) = find_slides([tmp_path / "out/slides.csv"])
    with open_slide(again.path, mpp=again.mpp) as slide:
        before, after = (read_annotations(file, slide.frame) for file in (drawn, again.annotations))
    found = {(shape.label, shape.name): shape for shape in after}
    assert again.group == "P1" and after[:4] == before[3:] and len(after) == 8
    assert overlap(found["Vessel", ""].area, TRUTH[1]) > 0.9 and overlap(found["Tumor", "nest"].area, TRUTH[3]) > 0.95
    assert found["Fat", "nothing found"].area == shapely.Point(3400, 1400) and not found["Tumor", "nest"].locked


def test_another_slides_annotations_are_refused_and_leave_no_folder(tmp_path, path):
    write_geojson(path.with_suffix(".geojson"), points((9000, 100), label="Tumor"))
    with pytest.raises(InputError, match=r"outside discs\.tif"):
        outline_prompts(find_slides([path.parent]), tmp_path / "out", Threshold())
    assert not list(tmp_path.iterdir())
