"""Planted faults in PyTorch. Usage: torch_faults.py PROGRAM [load-model] slow|fixed...

Each program gives its number of steps and its step. A line that gpudiag should name ends in "fault: PROGRAM".
"""

import os
import sys
import time

import torch

CPUS = os.sched_getaffinity(0)


def network(layers, width):
    nn = torch.nn
    blocks = [(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()) for _ in range(layers)]
    return nn.Sequential(*(layer for block in blocks for layer in block))


def settle_on_fastest_cpu():
    """On a shared host some CPUs run at half speed, which would swamp what a host-limited loop measures."""

    def time_on(cpu):
        os.sched_setaffinity(0, {cpu})
        start = time.perf_counter()
        sum(i * i for i in range(50_000))
        return time.perf_counter() - start

    os.sched_setaffinity(0, {min(CPUS, key=time_on)})


def busy(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def host_sync():
    matrix = torch.randn(4096, 4096, device="cuda")
    total = torch.zeros((), device="cuda")

    def step(fixed):
        busy(0.002)
        total.add_((matrix @ matrix).sum())
        if not fixed:
            total.item()  # fault: host_sync

    return 100, step


def pageable_copy():
    pageable = torch.randn(2 << 20)  # Copying a much larger one varies with the other guests of a shared host.
    pinned = pageable.pin_memory()

    def step(fixed):
        batch = (pinned if fixed else pageable).to("cuda", non_blocking=fixed)  # fault: pageable_copy
        batch.sum()

    return 240, step


def small_copies():
    rows = torch.randn(200, 64).pin_memory()
    pieces = list(rows)
    matrix = torch.randn(2048, 2048, device="cuda")

    def step(fixed):
        for piece in [rows] if fixed else pieces:
            piece.to("cuda", non_blocking=True)  # fault: small_copies
        torch.cuda.current_stream().synchronize()
        matrix.sum()

    return 100, step


def event_chain():
    streams = [torch.cuda.Stream() for _ in range(4)]

    def step(fixed):
        for before, stream in zip(streams[-1:] + streams, streams):
            if not fixed:
                stream.wait_stream(before)  # fault: event_chain
            with torch.cuda.stream(stream):
                torch.cuda._sleep(2_000_000)

    return 100, step


def launch_bound():
    torch.set_grad_enabled(False)
    model = network(24, 32).cuda().eval()
    image = torch.randn(1, 32, 28, 28, device="cuda")
    model(image)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(image)

    def step(fixed):
        graph.replay() if fixed else model(image)  # fault: launch_bound

    return 100, step


def training():
    """Healthy: a batch that keeps the GPU busy, with a backward pass on its own thread."""
    model = network(12, 128).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randn(128, 128, 56, 56, device="cuda")

    def step(_fixed):
        optimizer.zero_grad()
        model(images).sum().backward()
        optimizer.step()

    return 20, step


def main():
    name, *variants = sys.argv[1:]
    if variants[0] == "load-model":
        variants.pop(0)
        loaded = network(100, 256)
        time.sleep(1)
        loaded.to("cuda", torch.float16)
    steps, step = globals()[name]()
    for variant in variants:
        step(variant == "fixed")
        torch.cuda.synchronize()
        settle_on_fastest_cpu()
        start = time.perf_counter()
        for _ in range(steps):
            step(variant == "fixed")
        torch.cuda.synchronize()
        print(variant, time.perf_counter() - start)


main()
