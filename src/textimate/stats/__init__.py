"""Regression, permutation and reliability. Nothing here knows about text."""
