"""A step that fails as its input file says."""

import ctypes
import errno
import os
import signal
import time

from trigone.core.errors import ImageError


def work(*, out, progress, path, factor):
    text = path.read_text()
    os.write(1, b"noise that must not garble the answer")
    (out / "result.txt").write_text(text * factor)
    if text == "crash":
        ctypes.string_at(0)
    if text == "hang":
        time.sleep(600)
    if text == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    for tick in range(40 * (text == "slow")):
        time.sleep(0.1)
        progress("Working", tick, 40)
    errors = {
        "bad": ImageError("bad pixels"),
        "bug": KeyError("oops"),
        "memory": MemoryError(),
        "full": OSError(errno.ENOSPC, "No space left"),
    }
    if text in errors:
        raise errors[text]
    return {"length": len(text)}
