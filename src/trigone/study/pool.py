"""Replaceable worker processes: a call that crashes or hangs costs only itself."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple, Self

from trigone.core.errors import ResourceError, TrigoneError
from trigone.core.progress import Progress, silent


class WorkerFault(TrigoneError):
    """A call crashed, hung or met an error that Trigone did not expect. `details` has the traceback, if any."""

    details = ""


class Answer(NamedTuple):
    value: Any
    seconds: float


class Pool:
    """Up to `size` workers, started as they are needed. One that reports nothing for `timeout_s` is killed.

    Workers are fresh interpreters, not forks or re-imports of the caller's script, which so needs no main guard.
    """

    def __init__(self, size: int, timeout_s: float) -> None:
        self._threads, self._timeout_s = ThreadPoolExecutor(size), timeout_s
        self._workers: dict[int, _Worker] = {}
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: str, arguments: Mapping[str, Any], progress: Progress = silent) -> Future[Answer]:
        """Call "module:name" with `progress` and `arguments` as keywords."""
        return self._threads.submit(lambda: self._worker().call(function, arguments, progress, self._timeout_s))

    def _worker(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise WorkerFault("was stopped")
            worker = self._workers.get(thread := threading.get_ident())
            if worker is None or worker.stopped:
                worker = self._workers[thread] = _Worker()
            return worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.stop()
        self._threads.shutdown()


class _Worker:
    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "trigone.study.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._answers: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.stopped = False
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream, contextlib.suppress(Exception):
            while True:
                self._answers.put(pickle.load(stream))
        self._answers.put(("ended", None))

    def call(self, function: str, arguments: Mapping[str, Any], progress: Progress, timeout_s: float) -> Answer:
        began = time.monotonic()
        with contextlib.suppress(OSError, ValueError):  # a dead worker says so below
            pickle.dump(pickle.dumps((function, dict(arguments))), self._process.stdin)
            self._process.stdin.flush()
        try:
            while (answer := self._answers.get(timeout=timeout_s))[0] == "progress":
                progress(*answer[1])
        except queue.Empty:
            self.stop()
            raise WorkerFault(f"hung: it made no progress for {timeout_s:g} s (--timeout allows longer)") from None
        kind, value = answer
        if kind == "result":
            return Answer(value, round(time.monotonic() - began, 3))
        raise value if kind == "error" else self._fault(value)

    def _fault(self, details: str | None) -> TrigoneError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if details else 10)
        status = self._process.returncode
        self.stop()
        if details:
            fault = WorkerFault(f"met an unexpected error ({details.strip().splitlines()[-1]})")
            fault.details = details
            return fault
        if status in (-9, -15):
            return ResourceError(
                "The system killed a worker, most likely for lack of memory. Run again; finished work is kept."
            )
        return WorkerFault(f"crashed ({signal.strsignal(-status) if (status or 0) < 0 else f'exit status {status}'})")

    def stop(self) -> None:
        self.stopped = True
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a read from a dead network disk cannot be killed
            self._process.wait(10)
