def cells() -> None:
    """Train a model of nuclei."""
    raise NotImplementedError
