"""Tables and lexicon files, in and out."""
