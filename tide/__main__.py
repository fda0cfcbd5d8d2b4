"""`python -m tide`."""

from tide.cli import main

main()
