"""The progress of many images at once."""

import threading

from trigone.core.progress import Progress

_LONGEST_TASKS = ("Classifying tiles", "Encoding patches", "Finding cells")  # these move the bar of all images


class ImageProgress:
    """One progress bar for all images, and the tasks of just one running image, so that the bars do not flicker."""

    def __init__(self, images: int, progress: Progress) -> None:
        self.ended, self._images, self._progress = 0, images, progress
        self._fractions_done: dict[str, float] = {}
        self._lock = threading.Lock()

    def advance(self, image: str, task: str, done: float, total: float) -> None:
        with self._lock:
            self._fractions_done.setdefault(image, 0)
            if image == next(iter(self._fractions_done)):
                self._progress(task, done, total)
            if task in _LONGEST_TASKS and total:
                self._fractions_done[image] = done / total
                overall = self.ended + sum(self._fractions_done.values())
                self._progress("Images", min(overall, self._images - 0.01), self._images)

    def after_step(self, image: str, *, ended: bool) -> None:
        with self._lock:
            self._fractions_done.pop(image, None)
            self.ended += ended
            self._progress("Images", self.ended, self._images)
