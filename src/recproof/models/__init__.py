"""Recommenders.

`base` says what a model is, `specs` makes one from text, and `fitted` and `saving` put one to use.
The models themselves are in `builtin`, `wrappers` and `outside`. They read a window through
`inputs`, share their training code in `learning` and `neural`, and get lists from `ranking`.
"""
