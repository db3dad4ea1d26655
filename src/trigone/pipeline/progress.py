"""The progress of many images at once."""

import threading

from trigone.core.progress import Progress

_LONGEST_TASKS = ("Classifying tiles", "Encoding patches", "Finding cells")  # these move the bar of all images


class ImageProgress:
    """One bar for all images, and the tasks of one of those under way, since several would fight over a bar."""

    def __init__(self, images: int, progress: Progress) -> None:
        self.ended, self._images, self._progress = 0, images, progress
        self._shares: dict[str, float] = {}
        self._lock = threading.Lock()

    def advance(self, image: str, task: str, done: float, total: float) -> None:
        with self._lock:
            self._shares.setdefault(image, 0)
            if image == next(iter(self._shares)):
                self._progress(task, done, total)
            if task in _LONGEST_TASKS and total:
                self._shares[image] = done / total
                self._progress(
                    "Images", min(self.ended + sum(self._shares.values()), self._images - 0.01), self._images
                )

    def after_step(self, image: str, *, ended: bool) -> None:
        with self._lock:
            self._shares.pop(image, None)
            self.ended += ended
            self._progress("Images", self.ended, self._images)
