"""Emotion intensities by way of emojis: text to emoji scores (Stage I) to emotions (Stage II)."""
