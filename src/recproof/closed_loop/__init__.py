"""Recommend, let a generated shop's customers react, retrain, and repeat."""
