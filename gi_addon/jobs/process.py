from .job import ticked_gpus  # noqa: F401  # TEMPORARY(jobs): use jobs.job.ticked_gpus
