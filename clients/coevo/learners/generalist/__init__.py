"""One agent for all tasks of two variables, which imitates the planner and is told each task's equations."""
