"""Everything that is fitted to outcomes."""
