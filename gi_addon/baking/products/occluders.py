"""Dynamic occluders: the AO volumes of props, and the capsules of characters."""

from dataclasses import replace
from functools import partial

from ...dynamic.atmosphere import Sky
from ...scene.characters import export_character, read_characters
from ...scene.colors import material_colors
from ...store.folder import probes_name
from ...store.records import CapsuleRecord, Manifest
from ...transport.tracer import Tracer
from ...util.typed_json import from_json
from ..changing import Unstaged
from ..context import BakeContext
from ..plan import Plan
from .base import Product
from .volumes import old_bakers


class Occluders(Product):
    def __init__(self, context: BakeContext) -> None:
        super().__init__(context)
        props = any(instance.ao_volume for instance in self.plan.level.instances)
        self._colors = material_colors(self.plan.snapshot.materials if props else {})
        self._characters = tuple(
            context.out.character(
                number,
                partial(export_character, character),
                name=character.armature.name,
                objects=[obj.name for obj in character.meshes],
                capsules=[from_json(CapsuleRecord, capsule) for capsule in character.capsules],
            )
            for number, character in enumerate(read_characters(self.plan.snapshot, self.plan.settings))
        )

    @staticmethod
    def files(plan: Plan) -> list[str]:
        props = {instance.mesh for instance in plan.level.instances if instance.ao_volume and not instance.lod_level}
        characters = range(len(read_characters(plan.snapshot, plan.settings)))
        return [
            *(probes_name("prop", n) for n in range(len(props))),
            *(probes_name("figure", n, "glb") for n in characters),
        ]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        return 0  # the cache's margin covers them

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        instances, out = self.plan.level.instances, self.context.out
        props = old_bakers(self.context, tracer, Unstaged(self._colors, Sky.even(0), []))[1].props()
        records = (out.prop(number, prop, [instances[n] for n in own]) for number, (prop, own) in enumerate(props))
        return replace(manifest, props=tuple(records), figures=self._characters)
