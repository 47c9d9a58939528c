"""Plain data and pure functions: no framework, no pytest."""
