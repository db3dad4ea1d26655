"""How long-running work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with a task's name, the amount done and the total. A worker that stays silent for long counts as hung."""

TIMEOUT_S = 300.0  # how long that is, unless the user says otherwise


def silent(task: str, done: float, total: float) -> None:
    """The `Progress` that shows nothing."""
