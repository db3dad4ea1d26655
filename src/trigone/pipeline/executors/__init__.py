"""Where steps run: worker processes on this machine, a Dask cluster or Slurm jobs."""
