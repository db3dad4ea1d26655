"""One module per kind of figure. Each function takes results and returns a matplotlib figure."""
