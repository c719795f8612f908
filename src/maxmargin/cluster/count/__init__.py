"""How many clusters there are, from hierarchies that give every count at once."""
