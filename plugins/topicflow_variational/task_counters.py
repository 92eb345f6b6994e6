"""Counters through which the threads of one kernel claim tasks and wait for each other, without the GIL."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd.vector import intrinsic

type TaskCounters = NDArray[np.int64]

_CLAIMED, _COMPLETED = 0, 16  # on separate cache lines
_POLLS_BEFORE_YIELD = 20_000  # a yield can cost a whole time slice
_YIELD_SYMBOL = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def allocate_task_counters() -> TaskCounters:
    return np.zeros(_COMPLETED + 1, np.int64)


@inline
def claim_task(counters: TaskCounters) -> int:
    """Return the index of the next unclaimed task."""
    return _fetch_add(counters, _CLAIMED, 1)


@inline
def complete_task(counters: TaskCounters) -> None:
    """Count a task as completed, and publish its writes."""
    _fetch_add(counters, _COMPLETED, 1)


@inline
def wait_for_tasks(counters: TaskCounters, task_count: int) -> None:
    """Return when `task_count` tasks are completed. Yielding lets their threads run if cores are scarce."""
    poll_count = 0
    while _fetch_add(counters, _COMPLETED, 0) < task_count:
        poll_count += 1
        if poll_count > _POLLS_BEFORE_YIELD:
            _yield_processor()


@jit(allocates=False)
def abandon_tasks(counters: TaskCounters) -> None:
    """Make every later claim exceed the task count, and end every wait."""
    _fetch_add(counters, _CLAIMED, 1 << 40)
    _fetch_add(counters, _COMPLETED, 1 << 40)


@intrinsic
def _fetch_add(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def _yield_processor(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, _YIELD_SYMBOL), [])

    return types.int32(), emit
