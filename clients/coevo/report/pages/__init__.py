"""A page for each kind of run, and the parts that pages share."""
