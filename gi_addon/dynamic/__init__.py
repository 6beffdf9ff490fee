"""Light that changes after the bake: radiance transfer, propagation, and the occlusion of moving things."""
