"""Control tasks whose rates of change are polynomials (Leite and Izquierdo)."""
