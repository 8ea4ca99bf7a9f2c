"""The Gaussian's sums on tensor cores, in Triton: the strongest peer of `peers.py`.

With K(x, z) = exp(x·z) exp(-|x|²/2) exp(-|z|²/2), a sum is a matrix product and an exponential.
Three TF32 products give it the accuracy of f32.
"""

import torch
import triton
import triton.language as tl

# The queries and the points in a program's tile, and the points that it sums.
QUERIES, POINTS, SLICE = 128, 64, 1024
# The coordinates in one product.
STAGE = 32


@triton.jit
def slice_sums(
    queries: tl.tensor,
    points: tl.tensor,
    coefficients: tl.tensor,
    partials: tl.tensor,
    count: int,
    width: tl.constexpr,
    stage: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
    length: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tall + tl.arange(0, tall)
    coordinates = tl.arange(0, stage)
    sums = tl.zeros((tall, wide), tl.float32)
    for offset in range(0, length, wide):
        columns = tl.program_id(1) * length + offset + tl.arange(0, wide)
        products = tl.zeros((tall, wide), tl.float32)
        for first in range(0, width, stage):
            left = tl.load(queries + rows[:, None] * width + first + coordinates[None, :])
            right = tl.load(points + columns[None, :] * width + first + coordinates[:, None])
            products = tl.dot(left, right, products, input_precision="tf32x3")
        sums += tl.exp(products) * tl.load(coefficients + columns)[None, :]
    tl.store(partials + tl.program_id(1) * count + rows, tl.sum(sums, axis=1))


class TritonSums:
    """Sums over the first of some inputs, at a block of the later ones."""

    def __init__(self, inputs: torch.Tensor) -> None:
        count, dim = inputs.shape
        self.stage = min(STAGE, max(16, triton.next_power_of_2(dim)))
        self.inputs = torch.nn.functional.pad(inputs, (0, -dim % self.stage, 0, -count % QUERIES))
        self.factors = torch.exp(-0.5 * inputs.square().sum(1))

    def __call__(self, rows: slice, coefficients: torch.Tensor) -> torch.Tensor:
        """The sums at `rows` over all inputs before them, which must be whole slices."""
        queries, factors = self.inputs[rows], self.factors[rows]
        slices = rows.start // SLICE
        partials = queries.new_empty((slices, len(queries)))
        weighted = coefficients[: rows.start] * self.factors[: rows.start]
        width = queries.shape[1]
        sizes = (width, self.stage, QUERIES, POINTS, SLICE)
        launch = slice_sums[len(queries) // QUERIES, slices]
        warps = 8 if width > STAGE else 4
        launch(queries, self.inputs, weighted, partials, len(queries), *sizes, num_warps=warps)
        return factors * partials.sum(0)[: len(factors)]
