"""The study folder: its settings, and how it is drafted, checked, planned and run."""
