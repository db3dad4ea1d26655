def cells() -> None:
    """Find and measure the cells of multiplex images, without a study."""
    raise NotImplementedError
