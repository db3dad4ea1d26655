"""H&E's part of the report."""
