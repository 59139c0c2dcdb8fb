"""Teachers that keep a distribution over a box, and learn from results at any points and in any order."""
