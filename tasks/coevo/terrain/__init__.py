"""The terrain family: a bike and a walker on generated courses."""
