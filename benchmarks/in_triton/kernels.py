"""The Triton kernels that the planners are held against. Importing them needs no GPU."""
# mypy: allow-untyped-decorators, allow-untyped-calls

import triton
import triton.language as tl


@triton.jit
def origin(M: tl.tensor, N: tl.tensor, BM: tl.constexpr, BN: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """A block's first row and column. Blocks go down groups of 8 rows, so that neighbours share operands in L2."""
    block, rows, columns = tl.program_id(0), tl.cdiv(M, BM), tl.cdiv(N, BN)
    first = block // (8 * columns) * 8
    height = min(rows - first, 8)
    return (first + block % (8 * columns) % height) * BM, block % (8 * columns) // height * BN


@triton.jit
def matmul(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
) -> None:
    """The plain product: B is K x N, and the tile divides N and K."""
    m0, n0 = origin(M, N, BM, BN)
    m, n, k = m0 + tl.arange(0, BM), n0 + tl.arange(0, BN), tl.arange(0, BK)
    pa, pb = a + m[:, None] * K + k[None, :], b + k[:, None] * N + n[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(K // BK):
        total = tl.dot(tl.load(pa, mask=m[:, None] < M, other=0.0), tl.load(pb), total)
        pa += BK
        pb += BK * N
    tl.store(c + m[:, None] * N + n[None, :], total.to(c.dtype.element_ty), mask=m[:, None] < M)


@triton.jit(do_not_specialize=["M"])
def linear(
    a: tl.tensor, w: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SUM: tl.constexpr,
) -> None:
    """A linear layer of any size, with weights stored N x K."""
    m0, n0 = origin(M, N, BM, BN)
    m, n, k = m0 + tl.arange(0, BM), n0 + tl.arange(0, BN), tl.arange(0, BK)
    pa, pw = a + (m % M)[:, None] * K + k[None, :], w + (n % N)[None, :] * K + k[:, None]
    total = tl.zeros((BM, BN), SUM)
    for step in range(tl.cdiv(K, BK)):
        left = K - step * BK
        rows, weights = tl.load(pa, mask=k[None, :] < left, other=0.0), tl.load(pw, mask=k[:, None] < left, other=0.0)
        total = tl.dot(rows, weights, total, out_dtype=SUM)
        pa += BK
        pw += BK
    tl.store(c + m[:, None] * N + n[None, :], total.to(c.dtype.element_ty), mask=(m[:, None] < M) & (n[None, :] < N))


@triton.jit(do_not_specialize=["M", "SPLITS"])
def linear_split(
    a: tl.tensor, w: tl.tensor, c: tl.tensor, sums: tl.tensor, arrived: tl.tensor,
    M: tl.tensor, N: tl.tensor, K: tl.tensor, SPLITS: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SUM: tl.constexpr,
) -> None:
    """The same with a block for each part of K. The last to arrive adds the parts in their order."""
    m0, n0 = origin(M, N, BM, BN)
    part, steps = tl.program_id(1), tl.cdiv(K, BK)
    first, end = part * steps // SPLITS, (part + 1) * steps // SPLITS
    m, n, k = m0 + tl.arange(0, BM), n0 + tl.arange(0, BN), tl.arange(0, BK)
    pa, pw = a + (m % M)[:, None] * K + first * BK + k[None, :], w + (n % N)[None, :] * K + first * BK + k[:, None]
    total = tl.zeros((BM, BN), SUM)
    for step in range(first, end):
        left = K - step * BK
        rows, weights = tl.load(pa, mask=k[None, :] < left, other=0.0), tl.load(pw, mask=k[:, None] < left, other=0.0)
        total = tl.dot(rows, weights, total, out_dtype=SUM)
        pa += BK
        pw += BK
    place, inside = m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    tl.store(sums + part * M * N + place, total, mask=inside)
    tl.debug_barrier()
    if tl.atomic_add(arrived + tl.program_id(0), 1) == SPLITS - 1:
        total = tl.zeros((BM, BN), SUM)
        for each in range(SPLITS):
            total += tl.load(sums + each * M * N + place, mask=inside, other=0, cache_modifier=".cg")
        tl.store(c + place, total.to(c.dtype.element_ty), mask=inside)
        tl.store(arrived + tl.program_id(0), 0)


@triton.jit(do_not_specialize=["M"])
def linear_tma(
    a: tl.tensor, w: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SUM: tl.constexpr,
) -> None:
    """The same through tensor descriptors."""
    m0, n0 = origin(M, N, BM, BN)
    total = tl.zeros((BM, BN), SUM)
    for step in range(tl.cdiv(K, BK)):
        total = tl.dot(a.load([m0, step * BK]), w.load([n0, step * BK]).T, total, out_dtype=SUM)
    c.store([m0, n0], total.to(c.dtype))


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, o: tl.tensor, S: tl.tensor, scale: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
) -> None:
    """A forward pass over sequences that the tile divides. A causal one masks the diagonal in a loop of its own."""
    head, start = tl.program_id(1) * S * D, tl.program_id(0) * BM
    rows, keys, d = start + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    mine, theirs = head + rows[:, None] * D + d[None, :], head + keys[:, None] * D + d[None, :]
    query = tl.load(q + mine)
    top, total, out = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    whole = (start if CAUSAL else S) // BN
    for diagonal in tl.static_range(1 + CAUSAL):
        for j in range(whole * diagonal, tl.cdiv(start + BM, BN) if diagonal else whole):
            scores = tl.dot(query, tl.trans(tl.load(k + theirs + j * BN * D))) * scale
            if diagonal:
                scores = tl.where(rows[:, None] >= (j * BN + keys)[None, :], scores, -1e30)
            new_top = tl.maximum(top, tl.max(scores, 1))
            weights, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
            total, top = total * fade + tl.sum(weights, 1), new_top
            out = tl.dot(weights.to(v.dtype.element_ty), tl.load(v + theirs + j * BN * D), out * fade[:, None])
    tl.store(o + mine, (out / total[:, None]).to(o.dtype.element_ty))
