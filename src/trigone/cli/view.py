def view() -> None:
    """Look at a study in the browser."""
    raise NotImplementedError
