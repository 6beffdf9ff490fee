"""Pack a bake for an engine. Each target is a module with one function, `write(source, out)`; see `driver`."""
