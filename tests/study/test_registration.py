import cv2
import numpy as np
import pytest
from PIL import Image

from trigone.core.errors import InputError
from trigone.io.imc_image import ImcImage
from trigone.study.models.steps.registration import aligned_backdrop, read_landmarks

POINTS = np.array([[10, 10], [90, 15], [50, 70], [15, 60], [80, 75], [45, 30]])


def landmarks(path, here, there):
    rows = "".join(f"{a};{b};{c:.1f};{d:.1f}\n".replace(".", ",") for (a, b), (c, d) in zip(here, there, strict=True))
    path.write_text(f"IMC x;IMC y;HE x;HE y\n{rows}")
    return path


def test_a_turned_and_enlarged_picture_is_brought_onto_the_image(tmp_path):
    truth = np.full((80, 100, 3), 255, np.uint8)
    truth[20:40, 60:90] = 200, 0, 90
    affine = cv2.getRotationMatrix2D((0, 0), 30, 4) + np.array([[0, 0, 50], [0, 0, 260]])
    Image.fromarray(cv2.warpAffine(truth, affine, (700, 700), borderValue=(255,) * 3)).save(tmp_path / "core.png")
    found = read_landmarks(landmarks(tmp_path / "core.csv", POINTS, POINTS @ affine[:, :2].T + affine[:, 2]))
    backdrop = aligned_backdrop(
        ImcImage(np.zeros((1, 80, 100), np.float32), ("DNA",), 1.0), tmp_path / "core.png", found
    )
    ours, planted = backdrop.pixels[..., 1] < 128, truth[..., 1] < 128
    assert (ours & planted).sum() / (ours | planted).sum() > 0.9


@pytest.mark.parametrize(
    ("here", "there", "message"),
    [
        (POINTS[:2], POINTS[:2], "three or more"),
        ([[0, 0], [10, 10], [20, 20]], POINTS[:3], "not in one line"),
        (POINTS, POINTS[[1, 0, 2, 3, 4, 5]], "disagree"),
    ],
)
def test_landmarks_that_cannot_align_are_refused(tmp_path, here, there, message):
    with pytest.raises(InputError, match=message):
        read_landmarks(landmarks(tmp_path / "core.csv", here, there))
