"""Moving things that darken what is near them: rigid props, and characters as capsules."""
