"""The public functions. Each takes what users have, and calls the layers below."""
