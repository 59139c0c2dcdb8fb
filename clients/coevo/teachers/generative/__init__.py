"""The curriculum paper's teachers that label courses, predict their difficulty and generate them."""
