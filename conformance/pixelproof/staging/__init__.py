"""Turn a scenario into files on disk, a job for the surface, and the truth for the judge."""
