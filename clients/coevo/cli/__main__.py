"""`python -m coevo.cli`."""

from coevo.cli.main import main

if __name__ == "__main__":
    main()
