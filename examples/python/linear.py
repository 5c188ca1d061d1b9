"""A linear layer in Triton for 1 to 16384 rows, with no autotuning. Where tiles are few, it splits k.

Usage, with your GPU's profile in the place of h200:
    probe emit h200 --lang python --element bf16 --shared opt-in --cold --splits 16 --shape 1..=16384x4096x4096 -o gpu.py
    PYTHONPATH=. python3 examples/python/linear.py
Needs PyTorch and Triton. gpu.py needs nothing, so commit it with your kernels.
"""
# mypy: allow-untyped-decorators, allow-untyped-calls

import gpu
import torch
import triton
import triton.language as tl

FEATURES = 4096
ARRIVALS: dict[tuple[torch.cuda.Stream, int], torch.Tensor] = {}


# Without `do_not_specialize`, Triton would compile each tile again for 1 row and for multiples of 16.
@triton.jit(do_not_specialize=["M"])
def linear_kernel(
    x: tl.tensor, w: tl.tensor, y: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    SPLITS: tl.tensor = 1, sums: tl.tensor = None, arrived: tl.tensor = None,
) -> None:
    # Blocks go down groups of 8 rows of tiles, so that neighbours share operands in L2.
    tile, part = tl.program_id(0), tl.program_id(1)
    group_tiles = 8 * tl.cdiv(N, BLOCK_N)
    top, place = tile // group_tiles * 8, tile % group_tiles
    height = min(tl.cdiv(M, BLOCK_M) - top, 8)
    m = (top + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    n = place // height * BLOCK_N + tl.arange(0, BLOCK_N)
    k = tl.arange(0, BLOCK_K)
    steps = tl.cdiv(K, BLOCK_K)
    first, end = part * steps // SPLITS, (part + 1) * steps // SPLITS
    inputs = x + (m % M)[:, None] * K + first * BLOCK_K + k[None, :]
    weights = w + (n % N)[None, :] * K + first * BLOCK_K + k[:, None]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in range(first, end):
        left = K - step * BLOCK_K
        a, b = tl.load(inputs, mask=k[None, :] < left, other=0.0), tl.load(weights, mask=k[:, None] < left, other=0.0)
        total = tl.dot(a, b, total)
        inputs += BLOCK_K
        weights += BLOCK_K
    outputs, inside = m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    # Triton makes a constant of a 1, so a tile that does not split pays nothing for the other branch.
    if SPLITS == 1:
        tl.store(y + outputs, total.to(y.dtype.element_ty), mask=inside)
    else:
        tl.store(sums + part * M * N + outputs, total, mask=inside)
        tl.debug_barrier()
        # The last block to arrive adds the parts in their order, so the result never varies.
        if tl.atomic_add(arrived + tile, 1) == SPLITS - 1:
            total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
            for each in range(SPLITS):
                total += tl.load(sums + each * M * N + outputs, mask=inside, other=0.0, cache_modifier=".cg")
            tl.store(y + outputs, total.to(y.dtype.element_ty), mask=inside)
            tl.store(arrived + tile, 0)


def arrivals(tiles: int) -> torch.Tensor:
    """A count for each tile. The kernel leaves them at 0, so the launches of one stream share them."""
    key = torch.cuda.current_stream(), tiles
    if key in ARRIVALS:
        return ARRIVALS[key]
    counts = torch.zeros(tiles, device="cuda", dtype=torch.int32)
    # Within a CUDA graph, they are 0 only once that graph runs.
    if not torch.cuda.is_current_stream_capturing():
        ARRIVALS[key] = counts
    return counts


def linear(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """x @ w.T, for contiguous x of M x K and w of N x K."""
    (M, K), N = x.shape, w.shape[0]
    y, tile, arguments = x.new_empty(M, N), gpu.TILES[gpu.tile_for(M)], gpu.triton_arguments(M)
    tiles, splits = triton.cdiv(M, tile.m) * triton.cdiv(N, tile.n), arguments.get("SPLITS", 1)
    sums = arrived = None
    if splits > 1:
        # PyTorch reuses this memory. To allocate it once yourself, take gpu.TILE_WORKSPACE_BYTES.
        sums, arrived = x.new_empty(splits, M, N, dtype=torch.float32), arrivals(tiles)
    linear_kernel[tiles, splits](x, w, y, M, N, K, sums=sums, arrived=arrived, **arguments)
    return y


def main() -> None:
    w = torch.randn(FEATURES, FEATURES, device="cuda", dtype=torch.bfloat16)
    for rows in (1, 7, 40, 700, 16384):
        x = torch.randn(rows, FEATURES, device="cuda", dtype=torch.bfloat16)
        y, want = linear(x, w), x.float() @ w.float().T
        error = float((y - want).norm() / want.norm())
        print(f"{rows} rows: {gpu.triton_arguments(rows)}, error {error:.1e}")
        assert error < 1e-2 and torch.equal(y, linear(x, w))


if __name__ == "__main__":
    main()
