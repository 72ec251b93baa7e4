"""Training methods, solvers and fitted forms that the built-in models are made from."""
