"""From settings to a finished run: on this machine, in buckets of users, or on Spark."""
