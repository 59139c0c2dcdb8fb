"""NEAT: evolution with species, crossover and growing structure."""
