"""VERL's data files, launch command and rehearsal."""
