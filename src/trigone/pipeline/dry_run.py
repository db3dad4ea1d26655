"""The `StepRunner` of `trigone status`: it looks at where steps stand, and runs none."""

from collections.abc import Mapping, Sequence

from trigone.pipeline.digests import Digests
from trigone.pipeline.runner import step_states
from trigone.pipeline.step import State, Step


class OutOfDateError(Exception):
    """A step is out of date, so the state of later steps is unknown. The message says which step."""


class DryRunner:
    """`images` and `steps` have the latest state of everything that was looked at."""

    def __init__(self, digests: Digests) -> None:
        self.digests = digests
        self.images: dict[str, State] = {}
        self.steps: dict[str, State] = {}

    def run_images(self, chains: Mapping[str, Sequence[Step]]) -> dict[str, list[State]]:
        states = {name: step_states(chain, lambda step: step.state(self.digests)) for name, chain in chains.items()}
        self.images |= {name: found[-1] for name, found in states.items()}
        if waiting := sum(found[-1].kind in ("to do", "stale") for found in states.values()):
            raise OutOfDateError(f"waits for {waiting} image(s)")
        return states

    def run_one(self, step: Step) -> State:
        self.steps[step.name] = state = step.state(self.digests)
        if state.kind != "done":
            raise OutOfDateError(f"waits for {step.name}")
        return state
