"""What Godot, Bevy and Unity share: their own lighting takes less than a bake holds, in other terms."""
