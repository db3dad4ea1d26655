"""`study.toml` and the folder layout. It plans, caches and runs workflows, and nothing else."""
