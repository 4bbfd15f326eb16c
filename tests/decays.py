"""Simulated decays, made on a fine time grid without any of the product's formulas."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

FINE = 16
IRFS = {
    "gaussian": lambda t: np.exp(-0.5 * (t / 0.1) ** 2),
    "narrow": lambda t: np.exp(-0.5 * (t / 0.03) ** 2),
    "wide": lambda t: np.exp(-0.5 * (t / 0.2) ** 2),
    # As of a photomultiplier or an avalanche diode: a fifth of it lies in a slow tail.
    "tailed": lambda t: (
        np.exp(-0.5 * (t / 0.07) ** 2)
        + 0.15 * np.exp(-np.abs(t) / 0.25) / (1 + np.exp(-np.clip(t / 0.04, -50, 50)))
    ),
    "none": lambda t: np.abs(t) == np.abs(t).min(),
}


def decay(lifetimes, amplitudes=(1,), irf="gaussian", at=1.5, period=12.5, bins=256, window=None):
    """Return the share of the photons in each bin. Without lifetimes, it is the IRF itself."""
    step = (window or period) / bins / FINE
    times = np.arange(round(period / step)) * step
    fine = IRFS[irf]((times - at + period / 2) % period - period / 2).astype(float)
    if len(lifetimes):
        pairs = zip(amplitudes, lifetimes, strict=True)
        emitted = sum(a * np.exp(-times / t) / (1 - np.exp(-period / t)) for a, t in pairs)
        fine = np.fft.irfft(np.fft.rfft(fine) * np.fft.rfft(emitted), len(times)).clip(0)
    return fine[: bins * FINE].reshape(bins, FINE).sum(axis=1) / fine.sum()


def stack(shares, photons=1000, shape=(24, 24), background=0, seed=0):
    """Return Poisson counts of shape (bins, y, x). `background` is a pixel's counts in all bins."""
    shares = np.reshape(shares, (-1, 1, 1)) if np.ndim(shares) == 1 else shares
    expected = shares * np.broadcast_to(photons, shape) + background / len(shares)
    return np.random.default_rng(seed).poisson(expected).astype(np.uint16)


def write_decays(path, counts, period=12.5, window=None, pixel_size=None, **options):
    """Write counts of shape ([channels,] bins, y, x) in the format of the suffix."""
    counts = np.asarray(counts, np.uint16)
    counts = counts.reshape(-1, *counts.shape[-3:])
    window = window or period
    if path.suffix == ".sdt":
        _write_sdt(path, counts.transpose(0, 2, 3, 1), period, window, pixel_size, **options)
    else:
        import ptufile

        step = 1e-9 * window / counts.shape[1]
        pixels = np.ascontiguousarray(counts.transpose(2, 3, 0, 1))
        ptufile.imwrite(path, pixels, 1e-9 * period, step, pixel_resolution=pixel_size, **options)
    return path


def _write_sdt(path, blocks, period, window, pixel_size, compress=False):
    """Write a block for each channel. Without a period, the laser's rate is left at 0."""
    from sdtfile.sdtfile import BLOCK_HEADER, FILE_HEADER, MEASURE_INFO

    text = b"*IDENTIFICATION\r\nID : SPC Setup & Data File\r\n*END\r\n\r\n"
    header, info = np.zeros((), FILE_HEADER), np.zeros((), MEASURE_INFO)
    info["scan_y"], info["scan_x"], info["adc_re"] = blocks.shape[1:]
    info["tac_r"], info["tac_g"] = 4e-9 * window, 4
    info["StopInfo"]["min_sync_rate"] = 1e9 / period if period else 0
    info["StopInfo"]["max_sync_rate"] = info["StopInfo"]["min_sync_rate"]
    info["extension_used"] = bool(pixel_size)
    info["minfo_ext"]["image_size"] = (pixel_size or 0) * blocks.shape[2]
    place = header.nbytes + len(text) + info.nbytes
    fields = {
        "revision": 15,
        "header_valid": 0x5555,
        "info_offs": header.nbytes,
        "info_length": len(text),
        "meas_desc_block_offs": header.nbytes + len(text),
        "no_of_meas_desc_blocks": 1,
        "meas_desc_block_length": info.nbytes,
        "data_block_offs": place,
        "no_of_data_blocks": len(blocks),
    }
    for name, value in fields.items():
        header[name] = value
    header["chksum"] = (0x55AA - int(np.frombuffer(header.tobytes(), "<u2").sum())) % 2**16
    parts = [header.tobytes(), text, info.tobytes()]
    for block in blocks:
        data, head = block.tobytes(), np.zeros((), BLOCK_HEADER)
        head["block_length"], head["block_type"] = len(data), 0x1061 if compress else 0x61
        if compress:
            with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
                archive.writestr("data_block", data)
            data = packed.getvalue()
        head["data_offs"] = place + head.nbytes
        head["next_block_offs"] = place = place + head.nbytes + len(data)
        parts += [head.tobytes(), data]
    path.write_bytes(b"".join(parts))
