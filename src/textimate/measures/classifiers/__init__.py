"""Classifiers that learn from human codes, all under one contract."""
