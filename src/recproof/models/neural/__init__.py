"""The PyTorch models' shared parts. Only fitting imports PyTorch; a fitted model is NumPy."""
