"""What the interface does and remembers. Operators and panels reach it through `session.current()`."""
