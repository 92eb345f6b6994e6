"""SIMD vectors for kernels, emitted as generic LLVM IR that compiles to AVX-512, AVX2 or NEON.

    total = splat(np.float32(0))
    for k in range(0, width, LANES):
        total += load(table, (row, k)) * load(weights, k)
    dot = sum_lanes(total)

The operators `+ - * / & | ^ << >>` are lanewise, and comparisons return masks. A scalar operand is cast to the
vector's dtype and broadcast. `vector[i]` extracts lane i.
"""

from topicflow_kernels.simd.memory import (
    aligned_zeros,
    gather,
    gather_indirect,
    load,
    load_columns,
    load_lanes,
    prefetch,
    round_up_to_lanes,
    store,
)
from topicflow_kernels.simd.operations import (
    bitmask,
    concatenate,
    convert,
    count_trailing_zeros,
    count_true,
    fma,
    lane_indices,
    max_lanes,
    maximum,
    minimum,
    prefix_sum,
    reinterpret,
    select_branchless,
    splat,
    splat_lanes,
    split_halves,
    sqrt,
    sum_lanes,
    where,
)
from topicflow_kernels.simd.vector import LANES

__all__ = [
    "LANES",
    "aligned_zeros",
    "bitmask",
    "concatenate",
    "convert",
    "count_trailing_zeros",
    "count_true",
    "fma",
    "gather",
    "gather_indirect",
    "lane_indices",
    "load",
    "load_columns",
    "load_lanes",
    "max_lanes",
    "maximum",
    "minimum",
    "prefetch",
    "prefix_sum",
    "reinterpret",
    "round_up_to_lanes",
    "select_branchless",
    "splat",
    "splat_lanes",
    "split_halves",
    "sqrt",
    "store",
    "sum_lanes",
    "where",
]
