"""Imported by multiprocessing's fork server, so that the jobs need not import a framework each."""

import os
from contextlib import suppress

from pixelproof.simulator.job_process import JOBS_MODULE, set_up

with suppress(Exception):  # the first job's process meets the same error, and can report it
    set_up(os.environ[JOBS_MODULE])
