"""PPO on one task, as a run that resumes."""
