"""Stand-ins for what lies beyond a framework, one in each file. `docs/trainers.md` lists them.

Most of them change the whole process, so only a training job's own process installs them.
"""
