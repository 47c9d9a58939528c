"""An audit's part of each report."""
