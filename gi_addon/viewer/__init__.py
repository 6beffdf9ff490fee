"""Show a bake in a browser, through the module that the three.js export ships."""
