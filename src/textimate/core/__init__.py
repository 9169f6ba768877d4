"""The contract that every measure and result obeys, and the plumbing under it."""
