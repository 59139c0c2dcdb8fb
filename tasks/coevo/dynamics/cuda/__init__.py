"""Scoring and hitmaps on a CUDA GPU, through the same step and the same arithmetic as on the CPU."""
