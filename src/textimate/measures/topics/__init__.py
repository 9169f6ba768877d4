"""Topic models: LDA, structural, supervised and sentence-level, and the means to read them."""
