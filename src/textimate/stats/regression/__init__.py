"""Linear, instrumental-variable, logit and Poisson models, plain or corrected for a measure's error."""
