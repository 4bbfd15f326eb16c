"""Writers of the formats that no installed library writes, from descriptions of their layout."""

import math
import struct
from io import BytesIO

import h5py
import imagecodecs
import numpy as np
import tifffile

from tests.decays import write_decays


def czi(path, tiles, channels=(), scenes=(), compression=0):
    """`tiles` pairs a (y, x) or (y, x, 3) plane with its start along each axis, as {"Z": 2}."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, entries = bytearray(), []
    for plane, starts in tiles:
        colour = plane.ndim == 3
        data = (plane[..., ::-1] if colour else plane).tobytes()
        if compression == 6:
            data = b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        elif compression == 5:
            data = imagecodecs.zstd_encode(data)
        places = {"X": 0, "Y": 0} | starts
        kind = 3 if colour else plane.itemsize - 1
        entry = struct.pack("<2siqii6xi", b"DV", kind, 544 + len(body), 0, compression, len(places))
        for code, start in places.items():
            size = {"Y": plane.shape[0], "X": plane.shape[1]}.get(code, 1)
            entry += struct.pack("<4siifi", code.encode(), start, size, 0, size)
        entries.append(entry)
        head = struct.pack("<iiq", 0, 0, len(data)) + entry
        body += segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + data)
    xml = (
        "<ImageDocument><Metadata><Information><Image><Dimensions><Channels>"
        + "".join(f'<Channel Name="{name}"/>' for name in channels)
        + "</Channels><S><Scenes>"
        + "".join(f'<Scene Index="{n}" Name="{name}"/>' for n, name in enumerate(scenes))
        + "</Scenes></S></Dimensions></Image></Information><Scaling><Items>"
        + "".join(f'<Distance Id="{code}"><Value>5e-7</Value></Distance>' for code in "XYZ")
        + "</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    end = 544 + len(body)
    header = struct.pack("<ii44xqq", 1, 0, end + len(metadata), end).ljust(512, b"\0")
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + metadata + directory)
    return path


def lif(path, pixels, axes, dyes=("",)):
    """One series with pixels of 0.5 µm. `axes` are letters of M, T, Z, C, Y and X."""
    strides = dict(zip(axes, pixels.strides, strict=True))
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="{8 * pixels.itemsize}" '
        'NameOfMeasuredQuantity="" Min="0" Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" '
        f'BytesInc="{n * strides.get("C", 0)}" BitInc="0"><ChannelProperty><Key>DyeName</Key>'
        f"<Value>{dye}</Value></ChannelProperty></ChannelDescription>"
        for n, dye in enumerate(dyes)
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{" XYZT     M".index(code)}" NumberOfElements="{size}" '
        f'Origin="0" Length="{5e-7 * (size - 1)}" Unit="m" BytesInc="{strides[code]}" BitInc="0"/>'
        for code, size in zip(axes, pixels.shape, strict=True)
        if code != "C"
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children>'
        f'<Element Name="field"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{pixels.nbytes}" MemoryBlockID="M"/></Element>'
        "</Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, pixels.nbytes, 0x2A, 1) + b"M\0"
    path.write_bytes(header + block + pixels.tobytes())
    return path


def olympus(path, pixels, dyes, width="0.25"):
    """An OIF with its folder, or an OIB, of (c, z, y, x) pixels with slices 750 nm apart."""
    sizes = dict(zip("CZYX", pixels.shape, strict=True))
    sections = {
        "ProfileSaveInfo": {"Name": "COFAImages", "Version": "2.0.0.0"},
        "Axis Parameter Common": {"AxisOrder": "XYCZ"},
        "Reference Image Parameter": {"ValidBitCounts": 12, "WidthUnit": "um", "HeightUnit": "um"}
        | {"WidthConvertValue": width, "HeightConvertValue": 0.5},
    }
    for n, code in enumerate("XYCZTALP"):
        axis = {"AxisCode": code, "MaxSize": sizes.get(code, 0), "Interval": 750, "PixUnit": "nm"}
        sections[f"Axis {n} Parameters Common"] = axis
    for n, dye in enumerate(dyes, start=1):
        sections[f"Channel {n} Parameters"] = {"CH Name": f"CH{n}", "DyeName": dye}
    files = {f"{path.stem}.oif": _settings(sections)}
    for c, z in np.ndindex(pixels.shape[:2]):
        tifffile.imwrite(plane := BytesIO(), pixels[c, z])
        files[f"{path.stem}.oif.files/s_C{c + 1:03}Z{z + 1:03}.tif"] = plane.getvalue()
    if path.suffix == ".oif":
        path.with_suffix(".oif.files").mkdir()
        for name, data in files.items():
            (path.parent / name).write_bytes(data)
        return path
    names = {f"Stream{n:05}": name for n, name in enumerate(files)}
    streams = {stream: files[name] for stream, name in names.items()}
    streams["OibInfo.txt"] = _settings({"OibSaveInfo": {"MainFileName": "Stream00000", **names}})
    path.write_bytes(_compound_file(streams))
    return path


def _settings(sections):
    text = "".join(
        f"[{name}]\r\n" + "".join(f"{key}={value}\r\n" for key, value in values.items())
        for name, values in sections.items()
    )
    return b"\xff\xfe" + text.ljust(2048).encode("utf-16-le")


def _compound_file(streams):
    """Microsoft's container, version 4. No stream is shorter than a sector of 4096 bytes."""
    end, free, body, table = 0xFFFFFFFE, 0xFFFFFFFF, bytearray(), []

    def store(data):
        start, count = len(table), math.ceil(len(data) / 4096)
        table.extend([*range(start + 1, start + count), end])
        body.extend(data.ljust(4096 * count, b"\0"))
        return start

    def entry(name, kind, right, child, start, size):
        fields = (2 * len(name) + 2, kind, 1, free, right, child, start, size)
        return struct.pack("<64sHBBIII36xIQ", name.encode("utf-16-le"), *fields)

    directory = entry("Root Entry", 5, free, 1, end, 0)
    for n, (name, data) in enumerate(streams.items(), start=1):
        right = n + 1 if n < len(streams) else free
        directory += entry(name, 2, right, free, store(data), max(len(data), 4096))
    first = store(directory)
    own = list(range(len(table), len(table) + math.ceil(len(table) / 1023)))
    fields = (62, 4, 0xFFFE, 12, 6, len(table) - first, len(own), first, 4096, end, 0, end, 0)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x3I4x5I", *fields)
    header += struct.pack("<109I", *own, *[free] * (109 - len(own)))
    sectors = np.array(table + [0xFFFFFFFD] * len(own), "<u4").tobytes()
    return header.ljust(4096, b"\0") + body + sectors.ljust(4096 * len(own), b"\xff")


def matlab_73(path, **variables):
    """Each variable is an array, as MATLAB shows it, and its class."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, (array, kind) in variables.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def example(path, pixels):
    """A small file of (y, x) pixels in the format of the suffix, or None for other suffixes."""
    match path.suffix:
        case ".czi":
            czi(path, [(pixels, {})])
        case ".lif":
            lif(path, pixels, "YX")
        case ".oib" | ".oif":
            olympus(path, pixels.astype(np.uint16)[None, None], ["DAPI"])
        case ".mat":
            matlab_73(path, image=(pixels, pixels.dtype.name))
        case ".h5":
            with h5py.File(path, "w") as file:
                file["image"] = pixels
        case ".npy" | ".npz":
            (np.save if path.suffix == ".npy" else np.savez)(path, pixels)
        case ".asc":
            np.savetxt(path, pixels, "%d")
        case ".sdt" | ".ptu":
            write_decays(path, np.broadcast_to(pixels % 3, (1, 16, *pixels.shape)))
        case _:
            return None
    return path
