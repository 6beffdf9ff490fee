from ..util.typed_json import JsonObject
from .bake import LiveBake


class Relighter(LiveBake):  # TEMPORARY(lead): use live.bake.LiveBake, and receive(**message)
    def hear(self, message: JsonObject) -> None:
        self.receive(**message)
