"""What a text says about each thing that it names."""
