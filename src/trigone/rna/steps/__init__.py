"""The steps that workers run on gene expression."""
