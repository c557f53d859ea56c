"""Asks PyTorch's allocator how much of its memory is live, and which lines made that."""

from __future__ import annotations

import _thread
import atexit
import collections
import os
import threading
import time
from typing import Any

from gpudiag_hook import after_import, is_users, report

PERIOD_S = 0.02
SAMPLES_IN_ITS_AGE = 2000
# A snapshot holds the GIL, so it gets this share of the time, and one more whenever the memory has doubled.
SNAPSHOT_SHARE = 0.003
MOST_LINES = 12


class Tracker:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.pid = os.getpid()
        self.stopped = threading.Event()
        self.ended = threading.Event()
        self.described: dict[int, float] = {}
        self.next_snapshot = 0.0
        self.in_snapshot = threading.local()
        self.hide_the_compiler()

    def hide_the_compiler(self) -> None:
        """A snapshot looks for torch._inductor, and so would import it, which takes seconds."""
        load = getattr(self.torch, "__getattr__", None)

        def load_unless_in_snapshot(name: str) -> Any:
            if load is None or (name == "_inductor" and getattr(self.in_snapshot, "now", False)):
                raise AttributeError(f"module 'torch' has no attribute {name!r}")
            return load(name)

        self.torch.__getattr__ = load_unless_in_snapshot

    def start(self) -> None:
        try:
            self.torch.cuda.memory._record_memory_history(enabled="state", context="state", stacks="python")
            self.torch._C._cuda_attach_out_of_memory_observer(lambda device, size, *_: self.look(device, size))
        except Exception as error:
            report(("failed", "torch", repr(error)))
        # The threading module must not know of it: some programs join every thread that it lists.
        _thread.start_new_thread(self.follow, ())
        atexit.register(self.stop)

    def stop(self) -> None:
        self.stopped.set()
        if os.getpid() == self.pid:
            self.ended.wait(1)

    def follow(self) -> None:
        began = time.monotonic()
        while not self.stopped.wait(max(PERIOD_S, (time.monotonic() - began) / SAMPLES_IN_ITS_AGE)):
            for device in range(self.torch._C._cuda_getDeviceCount()):
                self.look(device, 0)
        self.ended.set()

    def look(self, device: int, refused: int) -> None:
        try:
            now = time.monotonic()
            stats = self.torch._C._cuda_memoryStats(device)
            live, reserved = stats["allocated_bytes"]["all"], stats["reserved_bytes"]["all"]["current"]
            if not reserved and not refused:
                return
            rows: list[Any] = []
            current = live["current"]
            if refused or current > (1.02 if now > self.next_snapshot else 2) * self.described.get(device, 0):
                held = self.holdings(device)
                current = self.described[device] = sum(held.values())
                rows = [("holding", size, *place) for place, size in held.most_common(MOST_LINES)]
                self.next_snapshot = now + (time.monotonic() - now) / SNAPSHOT_SHARE
            report(("tensors", int(now * 1e9), device, current, reserved, live["peak"], refused), *rows)
        except Exception:
            self.stopped.set()

    def holdings(self, device: int) -> collections.Counter[tuple[str, str, int]]:
        held: collections.Counter[tuple[str, str, int]] = collections.Counter()
        self.in_snapshot.now = True
        try:
            segments = self.torch.cuda.memory._snapshot()["segments"]
        finally:
            self.in_snapshot.now = False
        for segment in segments:
            for block in segment["blocks"] if segment["device"] == device else ():
                if block["state"] == "active_allocated":
                    frames = block.get("frames") or [{"name": "", "filename": "", "line": 0}]
                    frame = next((frame for frame in frames if is_users(frame["filename"])), frames[0])
                    held[frame["name"], frame["filename"], frame["line"]] += block["size"]
        return held


def install() -> None:
    def track(torch: Any) -> None:
        torch.cuda._lazy_call(Tracker(torch).start)

    after_import("torch", track)
