"""Running models through folds and adding up how they did.

The names follow a school's. A `plan` settles the folds. From each, an examiner sets an `exam`: the
users to ask and what they went on to choose, as one or more `papers`. `marking` fills in `sheets`
of per-user sums, a `tally` adds those up, and the `scoreboard` turns it into a result. `backtest`
is the loop over folds, and `scoring` does the same for lists that already exist.
"""
