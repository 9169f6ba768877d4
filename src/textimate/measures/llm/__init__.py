"""A language model as a coder: codebooks, grounding, and a status for every row."""
