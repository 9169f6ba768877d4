"""Samples for coders, scores against human codes, and regression with a measure."""
