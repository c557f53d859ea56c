"""Loads a model and runs it, with one cost planted in its start. Usage: torch_start.py COST [FILE]"""

import mmap
import os
import sys
import time

import torch


def for_a_second(action):
    until = time.perf_counter() + 1
    while time.perf_counter() < until:
        action()


def read_past_the_page_cache(path):
    file = os.open(path, os.O_RDONLY | os.O_DIRECT)
    chunk = mmap.mmap(-1, 1 << 20)
    for_a_second(lambda: os.readv(file, [chunk]) or os.lseek(file, 0, os.SEEK_SET))


def compile_with_triton():
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def scale(pointer, rounds: tl.constexpr):
        places = pointer + tl.arange(0, 1024)
        values = tl.load(places)
        for _ in tl.static_range(rounds):
            values = tl.sin(values)
        tl.store(places, values)

    for rounds in (4, 8, 12):
        scale[(1,)](torch.zeros(1024, device="cuda"), rounds)


cost = sys.argv[1]
torch.backends.cudnn.benchmark = cost == "autotuning"
torch.cuda.nvtx.range_push("planted")
if cost == "sleep":
    time.sleep(1)
if cost == "cpu":
    for_a_second(lambda: None)
if cost == "disk":
    read_past_the_page_cache(sys.argv[2])
torch.cuda.nvtx.range_pop()
if cost == "triton":
    compile_with_triton()

widths = [32, 48, 64, 96, 128, 160, 192, 256]
model = torch.nn.Sequential(*(torch.nn.Conv2d(a, b, 3, padding=1) for a, b in zip(widths, widths[1:]))).cuda()
images = torch.randn(96, 32, 96, 96).cuda()
with torch.no_grad():
    for _ in range(20):
        model(images)
torch.cuda.synchronize()
