"""A fault that is not an image's must not cost a patient, however deep in a reader it strikes."""

import errno
import os
import re
from pathlib import Path

import pytest
from making import tissue, trigone, write_study, write_tiff

from trigone.core.errors import ImageError
from trigone.core.faults import reading

BROKEN = {
    "the network's library": "import sys; sys.modules['timm'] = None",
    "the tiles' decoder": "import simplejpeg, imagecodecs; del simplejpeg.decode_jpeg",
}


@pytest.fixture
def study(tmp_path, model):
    write_tiff(tmp_path / "a.tif", tissue(800, 640), compression="jpeg")
    return write_study(tmp_path, [{"patient": "P1", "path": "a.tif"}], extra=f"[he]\ntissue_model = '{model}'\n")


@pytest.mark.parametrize("broken", BROKEN)
def test_a_broken_installation_stops_the_command_and_excludes_nobody(study, tmp_path_factory, broken):
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(BROKEN[broken])
    done = trigone("run", study, env=os.environ | {"PYTHONPATH": str(site)})
    assert done.returncode == 2 and "no image was excluded" in done.stderr and "Copy" not in done.stderr
    saved = Path(re.search(r"The traceback is in (.+)", done.stderr)[1])
    assert "Traceback" in saved.read_text() and saved.parent == study / "results/runs"
    assert not (study / "results/exclusions.csv").exists() and not list(study.rglob("*.failed.json"))


def passed_on_by_a_library():
    try:
        import a_codec_that_is_not_installed  # noqa: F401
    except ImportError as error:
        raise KeyError("JPEG requires another package") from error


def fail_with(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (passed_on_by_a_library, KeyError),
        (lambda: os.renamed_function(), AttributeError),
        (lambda: fail_with(wrong=1), TypeError),
        (lambda: misspelt, NameError),  # noqa: F821
        (lambda: fail_with(OSError(errno.EMFILE, "Too many open files")), OSError),
        (lambda: fail_with(OSError(errno.EIO, "Input/output error")), ImageError),
        (lambda: {}["a tag that the file lacks"], ImageError),
        (lambda: None.size, ImageError),
    ],
)
def test_a_reader_blames_its_file_only_for_what_a_file_can_cause(fault, raised):
    with pytest.raises(raised), reading("a.tif"):
        fault()
