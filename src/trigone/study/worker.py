"""The program that a worker process runs: it takes calls on its input and answers on its output."""

import os
import pickle
import queue
import signal
import threading
import time
import traceback
from importlib import import_module
from typing import IO, Any

from trigone.core.errors import expected

_PROGRESS_EVERY_S = 0.1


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
        send(*(("error", known) if (known := expected(error)) else ("bug", traceback.format_exc())))


if __name__ == "__main__":
    serve()
