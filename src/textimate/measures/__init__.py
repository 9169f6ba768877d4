"""Texts to named columns."""
