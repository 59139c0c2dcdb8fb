"""Several learners on one suite, at one budget."""
