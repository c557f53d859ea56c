"""Runs 25 kernels with "marked" or "sine" in their name, prints a result and exits 7. Usage: frameworks.py NAME"""

import sys

LAUNCHES = 25


def run_jax():
    import jax
    import jax.numpy as jnp

    sine = jax.jit(jnp.sin)
    values = jnp.arange(1024.0)
    for _ in range(LAUNCHES):
        values = sine(values)
    return float(values[1])


def run_cupy():
    import cupy

    marked = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * 1.5f + 1", "marked")
    values = cupy.arange(1024, dtype=cupy.float32)
    for _ in range(LAUNCHES):
        values = marked(values)
    return float(values[1])


def run_triton():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def marked(pointer):
        places = pointer + tl.arange(0, 1024)
        tl.store(places, tl.load(places) * 1.5 + 1)

    values = torch.arange(1024.0, device="cuda")
    for _ in range(LAUNCHES):
        marked[(1,)](values)
    return float(values[1])


print(globals()["run_" + sys.argv[1]]())
sys.exit(7)
