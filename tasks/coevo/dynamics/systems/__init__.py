"""Systems: dynamics tasks that a user writes with any expressions, in their own names and units."""
