"""Teachers of one agent for all tasks, compared at equal steps on tasks that it never met."""
