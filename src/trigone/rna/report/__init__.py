"""Gene expression's part of the report."""
