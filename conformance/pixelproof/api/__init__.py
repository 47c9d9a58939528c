"""Frozen data that every other folder shares: scenario, surface, job, observation and result."""
