"""Online experiments: assignment, planning, analysis, and estimates before launch."""
