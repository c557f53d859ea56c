"""A PyTorch training loop, in the state that its first argument names. The second is how many seconds it runs."""

import multiprocessing
import os
import sys
import time

import torch

case, seconds = sys.argv[1], float(sys.argv[2])


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        total = 0
        if case in ("heavy-loader", "few-workers", "many-workers"):
            total = sum([pixel * pixel % 7 for pixel in range(80_000)])  # heavy
        if case == "sleepy-loader":
            time.sleep(0.004)  # sleepy
        return torch.full((4096,), float(total % 2))


def train(width=4096, rows=1024):
    device = "cuda" if case != "on-cpu" and torch.cuda.is_available() else "cpu"
    if device == "cpu":
        width, rows = 256, 64
    model = torch.nn.Sequential(*[torch.nn.Linear(width, width) for _ in range(3)]).to(device)
    workers = {"few-workers": 1, "many-workers": 4, "forking": 2}.get(case, 0)
    loader = torch.utils.data.DataLoader(
        Samples(), batch_size=8, num_workers=workers, pin_memory=case == "many-workers"
    )
    batches = iter(loader) if "loader" in case or workers else None
    data = torch.ones(rows * (4 if batches else 16), width, device=device)
    end = None
    while end is None or time.monotonic() < end:
        if batches:
            data[:8] = next(batches).to(device)
        model(data).square().mean().backward()
        if device == "cuda":
            torch.cuda.synchronize()
        if end is None:
            print("ready", flush=True)
            end = time.monotonic() + seconds


def leave_abruptly():
    train(256)
    os._exit(0)


if case == "idle":
    held = torch.ones(1 << 20, device="cuda").sum().item()
    print("ready", flush=True)
    time.sleep(seconds)
elif case == "worker-exits":
    worker = multiprocessing.get_context("fork").Process(target=leave_abruptly)
    worker.start()
    worker.join()
elif case == "profiled":
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):  # profiler
        train(256)
else:
    train()
