"""Any measure over time."""
