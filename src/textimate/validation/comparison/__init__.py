"""Which method best reproduces the human codes: cross-validation picks, and a holdout judges."""
