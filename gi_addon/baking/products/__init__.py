"""What a bake makes. Each product is a module with one `Product`."""

from .atlases import Atlases
from .base import Product
from .clouds import Clouds
from .occluders import Occluders
from .scene import Scene
from .vertices import Vertices
from .volumes import Volumes

# In the order in which they are baked. `Scene` writes the nodes that the others have added, so it comes last.
PRODUCTS: tuple[type[Product], ...] = Atlases, Vertices, Volumes, Clouds, Occluders, Scene
