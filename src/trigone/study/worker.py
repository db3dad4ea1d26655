"""The program that a worker process runs: it takes calls on its input and answers on its output."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from typing import IO, Any

from trigone.core.errors import ResourceError, TrigoneError, cause

_PROGRESS_EVERY_S = 0.1
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "insufficient memory", "bad_alloc")


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that whatever a library prints cannot garble an answer
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    while True:
        _answer(calls.get(), answers)


def _listen(calls: "queue.SimpleQueue[bytes]") -> None:
    # A copy of the input: on Windows, a blocked read of the original stalls the loading of native libraries.
    stream = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        while True:
            calls.put(pickle.load(stream))
    finally:
        os._exit(0)  # the parent is gone, even if it was killed; work must not outlive it


def _answer(call: bytes, answers: IO[bytes]) -> None:
    last = 0.0

    def send(kind: str, value: Any) -> None:
        try:
            answers.write(pickle.dumps((kind, value)))
            answers.flush()
        except OSError:
            os._exit(0)

    def progress(task: str, done: float, total: float) -> None:
        nonlocal last
        if done in (0, total) or time.monotonic() - last > _PROGRESS_EVERY_S:
            last = time.monotonic()
            send("progress", (task, done, total))

    try:
        function, arguments = pickle.loads(call)
        module, name = function.split(":")
        send("result", getattr(import_module(module), name)(progress=progress, **arguments))
    except Exception as error:
        expected = error if isinstance(error, TrigoneError) else _machine_fault(error)
        send(*(("error", expected) if expected else ("bug", traceback.format_exc())))


def _machine_fault(error: Exception) -> ResourceError | None:
    """The error as the machine's fault, if it is. Then no image is to be excluded for it."""
    if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _OUT_OF_MEMORY):
        return ResourceError("The machine ran out of memory. Free some and run again; finished work is kept.")
    is_device = "torch" in sys.modules and "CUDA" in str(error)
    if is_device or (isinstance(error, OSError) and error.errno):
        part = "GPU" if is_device else "disk"
        return ResourceError(
            f"The {part} failed ({cause(error)}). Put that right and run again; finished work is kept."
        )
    return None


if __name__ == "__main__":
    serve()
