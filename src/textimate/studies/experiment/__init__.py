"""Text outcomes of a randomized experiment. `study.Experiment` ties the steps together."""
