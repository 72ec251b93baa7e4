"""One offline HTML page from a saved run, and the same figures one at a time."""
