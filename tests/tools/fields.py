"""Writes the data files of study.bats to the current folder, with NumPy's metrics for them."""

import json
from pathlib import Path

import numpy as np

RANKS, COUNT, WINDOW = 3, 1000, 64


def coarse(values):
    """What DAMAGE=coarse makes of an output."""
    return (values.astype(np.float32).view(np.uint32) & 0xFFF00000).view(np.float32)


def ssim(x, y, span):
    c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
    covariance = np.cov(x, y, bias=True)[0, 1]
    return ((2 * x.mean() * y.mean() + c1) * (2 * covariance + c2)) / (
        (x.mean() ** 2 + y.mean() ** 2 + c1) * (x.var() + y.var() + c2)
    )


def metrics(references):
    """Of the ranks' outputs, given what they should be."""
    references = [each[np.isfinite(each)].astype(np.float64) for each in references]
    results = [coarse(each).astype(np.float64) for each in references]
    x, y = np.concatenate(references), np.concatenate(results)
    error, span = np.abs(y - x), np.ptp(x)
    windows = [
        ssim(a[at : at + WINDOW], b[at : at + WINDOW], span)
        for a, b in zip(references, results, strict=True)
        for at in range(0, len(a), WINDOW)
    ]
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}
    return {
        "mse": np.mean(error**2),
        "mae": np.mean(error),
        "max_abs": error.max(),
        "max_rel": error.max() / span,
        "rel_l2": np.linalg.norm(error) / np.linalg.norm(x),
        "psnr": 10 * np.log10(span**2 / np.mean(error**2)),
        "ssim": np.mean(windows),
        "cosine": x @ y / np.linalg.norm(x) / np.linalg.norm(y),
        **{f"err_{n}": np.quantile(error, q, method="inverted_cdf") for n, q in shares.items()},
    }


def scattered(inputs):
    return metrics(np.split(np.sum(inputs, axis=0, dtype=np.float64), RANKS))


# Multiples of 1/1024, so that a sum is exact in any order. The blocks differ in scale.
rng = np.random.default_rng(7)
scales = np.repeat([1, 30, 5], COUNT)
field = np.round(rng.normal(1, 2, (RANKS, RANKS * COUNT)) * scales * 1024) / 1024
field = field.astype(np.float32)
field[0, 5], field[1, 1500] = np.nan, np.inf
flat = field.ravel()

np.save("field.npy", field)
np.save("big.npy", field.astype(">f4"))
with open("v2.npy", "wb") as file:
    np.lib.format.write_array(file, field, version=(2, 0))
field.tofile("field.f32")
Path("field.gtx").write_bytes(bytes(40) + field.astype(">f4").tobytes())
Path("ranks").mkdir()
Path("ranks/README").write_text("not data\n")
for rank, name in enumerate(["t7_rank0.npy", "t7_rank001.npy", "t7_rank2.npy"]):
    np.save(f"ranks/{name}", field[rank])

np.save("double.npy", field.astype(np.float64))
np.save("complex.npy", field.astype(np.complex64))
np.save("records.npy", np.zeros(4, dtype=[("x", "f4"), ("y", "f4")]))
np.save("none.npy", np.zeros((0, 3), dtype=np.float32))
np.savez("archive.npz", field)
np.savetxt("text.csv", field, delimiter=",")

size = RANKS * COUNT
expected = {
    "parts": scattered(field),
    "step": scattered([flat[100 * rank :][:size] for rank in range(RANKS)]),
    "listed": scattered([flat[at:][:size] for at in (4000, 0, 25)]),
}
Path("expected.json").write_text(json.dumps(expected))
