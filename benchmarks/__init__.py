"""What pixelproof costs, beside what the framework costs. Run it with `tox -e bench`."""
