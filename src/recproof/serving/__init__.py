"""The published model over HTTP, and as a file of lists."""
