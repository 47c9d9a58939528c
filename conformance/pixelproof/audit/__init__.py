"""Audit a user's own dataset, with the surfaces, judge and known defects of the suite."""
