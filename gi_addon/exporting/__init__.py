"""Pack a bake for an engine. `driver` runs one of the `targets`, and `delivery` puts its files in place."""
