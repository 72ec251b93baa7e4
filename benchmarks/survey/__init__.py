"""Every feature, and the logs that `breadth` times them on."""
