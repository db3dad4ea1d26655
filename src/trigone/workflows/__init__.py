"""One module per job: each joins readers, computation and writers for given paths."""
