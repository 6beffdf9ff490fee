"""From points on surfaces to clean images: placement, filtering, repair, stitching and vertex fits."""
