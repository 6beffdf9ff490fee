"""Point clouds of probes."""

from dataclasses import replace

from ...dynamic.atmosphere import Sky
from ...probes.cloud import Cloud
from ...store.folder import probes_name
from ...store.records import Manifest
from ...transport.tracer import Tracer
from ..changing import Unstaged
from ..plan import Plan
from .base import Product
from .volumes import old_bakers


class Clouds(Product):
    @staticmethod
    def files(plan: Plan) -> list[str]:
        return [probes_name("cloud", number) for number in range(len(plan.sources.clouds))]

    @staticmethod
    def disk_bytes(plan: Plan) -> int:
        return 0

    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        baker = old_bakers(self.context, tracer, Unstaged({}, Sky.even(0), []))[0]
        clouds, out = baker.clouds(self._kept()), self.context.out
        pairs = enumerate(zip(clouds, self.plan.sources.clouds, strict=True))
        return replace(
            manifest,
            probes=tuple(out.cloud(n, cloud, object=s.object, direct=s.entry.direct) for n, (cloud, s) in pairs),
            warnings=(*manifest.warnings, *baker.notices),
            stats=replace(manifest.stats, probes=manifest.stats.probes + sum(len(cloud.values) for cloud in clouds)),
        )

    def _kept(self) -> dict[str, Cloud]:
        if not (previous := self.context.previous):
            return {}
        old = {record.name: record for record in previous.folder.manifest.probes}
        return {
            record.name: previous.folder.cloud(record)
            for source in self.plan.sources.clouds
            if (record := old.get(source.entry.name))
            and previous.spares(record.name, source.object)
            and record.direct == source.entry.direct
        }
