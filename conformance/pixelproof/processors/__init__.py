"""Real Transformers processors, built without weights or downloads, and their inverses."""
