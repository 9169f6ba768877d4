"""Pages built from the sections that results supply."""
