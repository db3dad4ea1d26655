"""Gene expression against a study's groups of patients."""
