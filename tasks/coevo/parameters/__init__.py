"""Tasks that coevo does not simulate: values for the parameters of a user's own environment."""
