"""`python -m kgreason` is `kgreason`."""

from kgreason.cli.main import main

if __name__ == "__main__":
    main()
