"""Teachers propose tasks, and criteria say what makes a task good."""
