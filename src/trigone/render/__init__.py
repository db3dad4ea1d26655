"""The style of figures, and the making of pages and pictures."""
