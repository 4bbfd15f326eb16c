"""Writes pyramids as the formats' specifications lay them out."""

import tifffile
import zarr

TYPES = {"t": "time", "c": "channel"}


def write_ome_zarr(path, levels, axes, version="0.5", unit="micrometer", names=(), chunk=32):
    """Each level's pixels are twice as wide as the last one's, starting from 0.5."""
    group = zarr.open_group(path, mode="w", zarr_format={"0.4": 2, "0.5": 3}[version])
    datasets = []
    for number, pixels in enumerate(levels):
        chunks = [chunk if axis in "yx" else 1 for axis in axes]
        group.create_array(str(number), data=pixels, chunks=chunks)
        scale = [{"z": 3.0, "t": 1.0, "c": 1.0}.get(axis, 0.5 * 2**number) for axis in axes]
        change = {"type": "scale", "scale": scale}
        datasets.append({"path": str(number), "coordinateTransformations": [change]})
    space = {"type": "space", "unit": unit} if unit else {"type": "space"}
    listed = [{"name": a, **({"type": TYPES[a]} if a in TYPES else space)} for a in axes]
    multiscale = {"axes": listed, "datasets": datasets}
    about = {"multiscales": [multiscale], "omero": {"channels": [{"label": n} for n in names]}}
    (multiscale if version == "0.4" else about)["version"] = version
    group.attrs.update(about if version == "0.4" else {"ome": about})
    return path


def write_ome_tiff(path, pixels, axes):
    """Tiled, with a second level of every other pixel."""
    options = {"tile": (32, 32), "compression": "zlib"}
    options["photometric"] = "rgb" if "S" in axes else "minisblack"
    about = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    half = tuple(slice(None, None, 2 if axis in "YX" else 1) for axis in axes)
    with tifffile.TiffWriter(path, ome=True, bigtiff=True) as file:
        file.write(pixels, subifds=1, metadata=about, **options)
        file.write(pixels[half], subfiletype=1, **options)
    return path
