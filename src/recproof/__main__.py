"""`python -m recproof`."""

from recproof.cli.app import main

main()
