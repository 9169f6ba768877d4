"""Text as treatment: how wording moves an outcome, and which new texts the past can vouch for."""
