"""The base of every section of `study.toml`."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Section(BaseModel):
    """Settings that cannot change and that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def describe_problems(error: ValidationError) -> list[str]:
    """Each of pydantic's findings as a phrase that starts with the key."""
    problems = []
    for found in error.errors():
        key = ".".join(str(part) for part in found["loc"])
        if found["type"] == "missing":
            problems.append(f"{key} is missing")
        elif found["type"] == "extra_forbidden":
            problems.append(f"{key} is not a known setting; correct its spelling or remove it")
        else:
            message = found["msg"].removeprefix("Value error, ").rstrip(".")
            given = "" if isinstance(found["input"], dict) else f" is {found['input']!r}"
            problems.append(f"{key}{given}: {message}" if key else message)
    return problems
