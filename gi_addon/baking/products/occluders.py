"""Dynamic occluders: the AO volumes of props, and the capsules of characters."""

from dataclasses import replace
from functools import partial

from ...probes.occluders.props import bake_props, prop_instances
from ...scene.characters import export_character, read_characters
from ...store.folder import probes_name
from ...store.records import Manifest
from ...transport.tracer import Tracer
from ..context import BakeContext
from ..plan import Plan
from .base import Product


class Occluders(Product):
    def __init__(self, context: BakeContext) -> None:
        super().__init__(context)
        self._characters = tuple(
            context.out.character(
                number,
                partial(export_character, character),
                name=character.armature.name,
                objects=[obj.name for obj in character.meshes],
                capsules=character.capsule_records,
            )
            for number, character in enumerate(read_characters(self.plan.snapshot, self.plan.settings))
        )

    @staticmethod
    def files(plan: Plan) -> list[str]:
        props = prop_instances(plan.level)
        characters = range(len(read_characters(plan.snapshot, plan.settings)))
        return [
            *(probes_name("prop", n) for n in range(len(props))),
            *(probes_name("figure", n, "glb") for n in characters),
        ]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        return 0  # the cache's margin covers them

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        props = bake_props(self.plan.level, manifest.material_colors, self.context.progress)
        records = (self.context.out.prop(number, prop, instances) for number, (prop, instances) in enumerate(props))
        return replace(manifest, props=tuple(records), figures=self._characters)
