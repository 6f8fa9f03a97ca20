"""`python train.py` is `kgreason train`, as a script that `accelerate launch` can start."""

import sys

from kgreason.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
