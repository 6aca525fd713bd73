"""Drives the shared library, whose path is the argument, through ctypes."""

import ctypes
import sys
import threading
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

BOBBIN_INVALID = -7006
TaskFn = ctypes.CFUNCTYPE(c_int, c_void_p)
RangeFn = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_size_t, c_uint)

bobbin = ctypes.CDLL(sys.argv[1])
bobbin.bobbin_pool_create.argtypes = [c_void_p, POINTER(c_void_p)]
bobbin.bobbin_submit.argtypes = [c_void_p, TaskFn, c_void_p, c_void_p, POINTER(c_void_p)]
bobbin.bobbin_for.argtypes = [c_void_p, c_size_t, RangeFn, c_void_p, c_void_p]
bobbin.bobbin_strerror.restype = c_char_p

squares = [0] * 1000
task_threads: list[int] = []


def square(_arg: object, begin: int, end: int, _slot: int) -> int:
    for i in range(begin, end):
        squares[i] += i * i
    return 0


def echo(arg: int) -> int:
    task_threads.append(threading.get_ident())
    return arg


pool, task = c_void_p(), c_void_p()
assert bobbin.bobbin_pool_create(None, byref(pool)) == 0

callback = TaskFn(echo)  # Must outlive the task.
assert bobbin.bobbin_submit(pool, callback, 42, None, byref(task)) == 0
assert bobbin.bobbin_wait(task) == 42
assert len(task_threads) == 1 and task_threads[0] != threading.get_ident()
bobbin.bobbin_release(task)

assert bobbin.bobbin_for(pool, len(squares), RangeFn(square), None, None) == 0
assert squares == [i * i for i in range(len(squares))]

assert bobbin.bobbin_wait(None) == BOBBIN_INVALID
assert bobbin.bobbin_strerror(BOBBIN_INVALID)
bobbin.bobbin_pool_destroy(pool)
