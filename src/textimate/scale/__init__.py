"""A frozen measure over files."""
