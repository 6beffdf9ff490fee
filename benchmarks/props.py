"""Hundreds of different props, against Smart UV Project and Blender's bake object by object."""

from . import generated
from .common import OUT
from .per_object import compare

if __name__ == "__main__":
    compare(generated.props(400, OUT / "props.blend"), "400 different props", density=8)
