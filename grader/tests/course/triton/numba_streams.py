"""Numba's ufuncs, on two streams that an event puts in order, unless the argument is `race`."""

import sys

import numpy as np
from numba import cuda, guvectorize, vectorize


@vectorize(["f4(f4, f4)"], target="cuda")
def add(a, b):
    return a + b


@guvectorize(["void(f4[:], f4[:])"], "(n)->()", target="cuda")
def last(row, out):
    out[0] = row[-1]


first = cuda.stream()
second = cuda.stream()
added = cuda.event()
end = cuda.event()
x = cuda.to_device(np.arange(6, dtype=np.float32), stream=first)
y = add(x, np.float32(2), stream=first)
added.record(first)
if sys.argv[1] != "race":
    added.wait(second)
ends = last(y.reshape(2, 3), stream=second)
end.record(second)
end.synchronize()
print(ends.copy_to_host().tolist(), added.elapsed_time(end) > 0)
