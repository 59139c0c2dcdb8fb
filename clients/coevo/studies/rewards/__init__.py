"""The dynamics paper's study of reward treatments, and its summary."""
