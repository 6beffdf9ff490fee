"""Watch and edit the artist's own data. A bake never does either."""
