"""The laws as pure functions: the truth and an observation go in, and violations come out."""
