"""An in-memory cache with a size budget, and cache keys that follow changes to files."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from trigone.io.folders import file_version

Value = TypeVar("Value")


class Cache:
    """Evicts the least recently used values. If several threads ask for one key at once, it is computed only once."""

    def __init__(self, budget: int, weigh: Callable[[Any], int] = lambda _: 1) -> None:
        self._room, self._weigh, self._lock = budget, weigh, threading.Lock()
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()
        self._making: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            turn = self._making.setdefault(key, threading.Lock())
        with turn:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key]
            value = make()
            with self._lock:
                self._kept[key] = value
                self._room -= self._weigh(value)
                while self._room < 0 and len(self._kept) > 1:
                    self._room += self._weigh(self._kept.popitem(last=False)[1])
            return value


def stamps(*paths: Path | None) -> tuple[tuple[int, ...], ...]:
    """Part of a key that changes whenever one of the files does."""
    return tuple(_stamp(path) for path in paths if path)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        return file_version(path)
    except OSError:
        return ()
