"""`python -m assayd` is the `assayd` command."""

import sys

from assayd.cli import main

if __name__ == "__main__":
    sys.exit(main())
