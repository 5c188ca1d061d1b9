"""What Triton's compiler gives a tile on an architecture. It needs no GPU."""

from typing import Any, NamedTuple

import kernels
import triton
import triton.language as tl
from triton._C.libtriton import ir, nvidia, passes
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptx_version_from_options
from triton.compiler import ASTSource, make_backend

# By element: Triton's name for it, for the result, and the type of the sums.
TYPES = {
    "f16": ("fp16", "fp16", tl.float32),
    "bf16": ("bf16", "bf16", tl.float32),
    "f8": ("fp8e4nv", "bf16", tl.float32),
    "i8": ("i8", "bf16", tl.int32),
    "f32": ("fp32", "fp32", tl.float32),
    "f64": ("fp64", "fp64", tl.float64),
}


class Build(NamedTuple):
    arch: int
    kernel: str  # matmul, linear, split, tma, attention or causal
    element: str
    m: int
    n: int
    k: int
    stages: int
    warps: int


class Resources(NamedTuple):
    shared_bytes: int
    tensor_memory_columns: int


def source(build: Build) -> Any:
    operand, result, total = TYPES[build.element]
    m, n, k = build.m, build.n, build.k
    sizes = dict(M="i32", N="i32", K="i32")
    constants: dict[str, object] = dict(BM=m, BN=n, BK=k, SUM=total)
    if build.kernel == "matmul":
        function, types = kernels.matmul, dict(a=f"*{operand}", b=f"*{operand}", c=f"*{result}", **sizes)
        del constants["SUM"]
    elif build.kernel == "linear":
        function, types = kernels.linear, dict(a=f"*{operand}", w=f"*{operand}", c=f"*{result}", **sizes)
    elif build.kernel == "split":
        arrays = dict(a=f"*{operand}", w=f"*{operand}", c=f"*{result}", sums=f"*{total.mangle()}", arrived="*i32")
        function, types = kernels.linear_split, arrays | sizes | dict(SPLITS="i32")
    elif build.kernel == "tma":
        blocks = dict(a=f"{operand}[{m}, {k}]", w=f"{operand}[{n}, {k}]", c=f"{result}[{m}, {n}]")
        function, types = kernels.linear_tma, {name: f"tensordesc<{block}>" for name, block in blocks.items()} | sizes
    else:
        function = kernels.attention
        types = dict(q=f"*{operand}", k=f"*{operand}", v=f"*{operand}", o=f"*{result}", S="i32", scale="fp32")
        constants = dict(BM=m, BN=n, D=k, CAUSAL=int(build.kernel == "causal"))
    # As at a launch with aligned arrays and sizes that 16 divides; a linear layer's rows and splits are any number.
    any_number = () if build.kernel == "matmul" else ("M", "SPLITS")
    is_aligned = [kind.startswith("*") or (kind == "i32" and name not in any_number) for name, kind in types.items()]
    aligned = {(index,): [["tt.divisibility", 16]] for index, holds in enumerate(is_aligned) if holds}
    return ASTSource(function, types | dict.fromkeys(constants, "constexpr"), constants, aligned)


def binary(build: Build) -> Any:
    """From the whole compiler, with ptxas: a second or more for each tile that is not in Triton's cache."""
    options = dict(num_stages=build.stages, num_warps=build.warps)
    return triton.compile(source(build), target=GPUTarget("cuda", build.arch, 32), options=options)


def compiled(build: Build) -> Resources:
    built = binary(build).metadata
    return Resources(built.shared, built.tmem_size or 0)


def allocated(build: Build) -> Resources:
    """The same twenty times faster, from the passes of Triton 3.6 up to those that allocate memory."""
    target, code = GPUTarget("cuda", build.arch, 32), source(build)
    backend, context = make_backend(target), ir.context()
    options = backend.parse_options(dict(num_stages=build.stages, num_warps=build.warps))
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions = backend.get_codegen_implementation(options)
    module = code.make_ir(target, options, functions, backend.get_module_map(), context)
    module = backend.make_ttgir(backend.make_ttir(module, {}, options, build.arch), {}, options, build.arch)
    manager = ir.pass_manager(context)
    passes.ttgpuir.add_combine_tensor_select_and_if(manager)
    passes.ttgpuir.add_allocate_warp_groups(manager)
    passes.convert.add_scf_to_cf(manager)
    ptx_version = get_ptx_version_from_options(options, build.arch)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, build.arch, ptx_version)
    nvidia.passes.ttnvgpuir.add_allocate_tensor_memory(manager)
    manager.run(module, "allocate")
    return Resources(module.get_int_attr("ttg.shared"), module.get_int_attr("ttg.tensor_memory_size") or 0)
