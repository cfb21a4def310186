#!/usr/bin/env python3
"""Writes the data of docs/compression.md as FOLDER/NAME/rank0.npy and rank1.npy.

Usage: fields.py FOLDER ROOT [SPERR]
ROOT is where the Debian packages are unpacked, and SPERR the test_data folder of NCAR's SPERR.
"""

import gzip
import pydoc_data.topics
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.io import netcdf_file  # type: ignore
from transformers import AutoModelForCausalLM, AutoTokenizer  # type: ignore

Array = NDArray[np.float32]

MOST = 2 << 20  # elements of a field for each rank
MODEL = "distilbert/distilgpt2"
ROWS, TOKENS = 4, 256


def netcdf(path: Path, variable: str) -> Array:
    return np.array(netcdf_file(path, mmap=False).variables[variable].data)


def nifti(path: Path) -> Array:
    content = gzip.decompress(path.read_bytes())
    return np.frombuffer(content, "<f4", offset=int(np.frombuffer(content, "<f4", 1, 108)[0]))


def fits(path: Path) -> Array:
    """The image in the first extension. A header is cards of 80 bytes in blocks of 2880."""
    content = path.read_bytes()
    at = content.index(b"XTENSION=")
    cards = {}
    while not content.startswith(b"END ", at):
        cards[content[at : at + 8].strip()] = content[at + 10 : at + 30]
        at += 80
    count = int(cards[b"NAXIS1"]) * int(cards[b"NAXIS2"])
    return np.frombuffer(content, ">f4", count, (at // 2880 + 1) * 2880)


def fields(share: Path, sperr: Path | None) -> Iterator[tuple[str, Array]]:
    ferret = share / "ferret-vis/data"
    yield "geoid", np.fromfile(share / "proj/egm96_15.gtx", ">f4", offset=40)
    yield "relief", netcdf(ferret / "etopo5.cdf", "ROSE")
    yield "wind", netcdf(ferret / "monthly_navy_winds.cdf", "UWND")
    yield "ocean", netcdf(ferret / "ocean_atlas_subset.nc", "TEMP")
    yield "humidity", netcdf(share / "ncarg/data/nug/rectilinear_grid_3D.nc", "rhumidity")
    yield "brain", nifti(share / "mricron/templates/inia19-t1-brain.nii.gz")
    yield "sky", fits(share / "python-drizzle/test_data/j8bt06nyq_flt.fits")
    if sperr:
        yield "vorticity", np.fromfile(sperr / "vorticity.128_128_41", "<f4")
        yield "wmag", np.fromfile(sperr / "wmag91.float", "<f4")


def halves(field: Array) -> list[Array]:
    """What lies on either side of the middle."""
    flat = field.ravel()
    middle = flat.size // 2
    count = min(middle, MOST)
    return [flat[middle - count : middle], flat[middle : middle + count]]


def gradients() -> list[Array]:
    """Of the model's middle block, on two batches of Python's language reference."""
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())[:20000]
    tokens = AutoTokenizer.from_pretrained(MODEL)(text, verbose=False)["input_ids"]
    blocks = list(model.get_submodule("transformer.h").children())
    result = []
    for batch in torch.tensor(tokens[: 2 * ROWS * TOKENS]).view(2, ROWS, TOKENS):
        parameters = list(blocks[len(blocks) // 2].parameters())
        parts = torch.autograd.grad(model(batch, labels=batch).loss, parameters)
        result.append(torch.cat([part.ravel() for part in parts]).numpy())
    return result


def save(folder: Path, parts: list[Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for rank, part in enumerate(parts):
        np.save(folder / f"rank{rank}.npy", part.astype(np.float32))


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    out, root, *sperr = map(Path, sys.argv[1:])
    for name, field in fields(root / "usr/share", sperr[0] if sperr else None):
        save(out / name, halves(field))
    save(out / "gradients", gradients())


if __name__ == "__main__":
    main()
