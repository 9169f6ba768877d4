"""Which blocks of features predict an outcome, and forecasts from the best of them."""
