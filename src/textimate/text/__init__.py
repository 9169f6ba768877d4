"""Tokens, sentences and phrases."""
