"""Reading and writing HDF5 safely. Its library trusts the sizes that a file declares, and misses a full disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trigone.core.limits import check_declared
from trigone.io.atomic import replacing


def read_array(dataset: Any) -> Any:
    """The whole array, with text as `str`. Its size is checked first, as HDF5 fills unwritten parts with zeros."""
    import h5py

    if dataset.dtype.kind == "c":
        raise ValueError(f"{dataset.name} holds complex numbers")
    check_declared(dataset.nbytes, min(dataset.id.get_storage_size(), dataset.file.id.get_filesize()))
    return dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]


@contextmanager
def writing(path: Path) -> Iterator[Any]:
    """An open file that replaces `path`. It is built in memory, since the library does not report write errors."""
    import h5py

    built = io.BytesIO()
    with h5py.File(built, "w") as file:
        yield file
    with replacing(path) as draft:
        draft.write_bytes(built.getbuffer())
