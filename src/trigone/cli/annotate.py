def annotate() -> None:
    """Help with labelling for a tissue model."""
    raise NotImplementedError
