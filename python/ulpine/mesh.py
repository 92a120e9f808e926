"""Meshes of devices, which turn partition specs into the shardings of HLO text."""

import dataclasses
from collections.abc import Mapping, Sequence

from ulpine import _core


@dataclasses.dataclass(frozen=True)
class Mesh:
    """Devices in a grid with named axes. They are 0, 1, 2, ... in row-major order by default."""

    axes: Mapping[str, int]
    devices: Sequence[int] = ()

    def sharding(self, *spec: str | Sequence[str] | None) -> str:
        """The text after `sharding=`, given the axis or axes that split each dimension."""
        names = [[entry] if isinstance(entry, str) else list(entry or ()) for entry in spec]
        return _core._mesh_sharding(list(self.axes.items()), self.devices, names)
