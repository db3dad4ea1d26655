"""Reading on past a fault, so that the user hears of every problem at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from trigone.core.errors import InputError, ModelError


@contextmanager
def collect_problems(problems: list[str]) -> Iterator[None]:
    """Add the problems of an `InputError` or a `ModelError` that ends the block to `problems`, and go on."""
    try:
        yield
    except InputError as error:
        problems += error.problems
    except ModelError as error:
        problems.append(str(error))
