"""The main job: measure every text, compare groups and periods, and report."""
