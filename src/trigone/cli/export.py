def export() -> None:
    """Write a study in the formats of other tools."""
    raise NotImplementedError
