"""Running models through folds and adding up how they did."""
