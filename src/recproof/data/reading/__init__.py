"""From files and tables to a Log: which column is what, and what its values mean."""
