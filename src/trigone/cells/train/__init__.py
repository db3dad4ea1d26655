"""Training models of nuclei and of epithelium."""
