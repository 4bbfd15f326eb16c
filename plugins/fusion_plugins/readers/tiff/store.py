"""Lets zarr read part of a TIFF's tile, which tifffile's store only gives whole."""

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, RangeByteRequest, Store
from zarr.storage import WrapperStore


class TileStore(WrapperStore[Store]):
    """From version 3.5, zarr asks for only those rows of a chunk that a window needs."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if not isinstance(byte_range, RangeByteRequest):
            return await super().get(key, prototype, byte_range)
        tile = await super().get(key, prototype)
        return None if tile is None else tile[byte_range.start : byte_range.end]
