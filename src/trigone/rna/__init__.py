"""Gene expression."""
