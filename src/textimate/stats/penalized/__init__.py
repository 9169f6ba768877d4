"""Ridge and lasso regression on blocks of features, tuned by cross-validation."""
