"""What models read from a window: pairs and their strength, sequences, and attributes."""
