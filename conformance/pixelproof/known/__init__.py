"""Named cases and known defects, which decide whether a violation is new."""
