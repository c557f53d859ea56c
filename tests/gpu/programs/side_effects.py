"""Ordinary PyTorch programs with files or state that a rerun or a change can spoil: python side_effects.py NAME."""

import os
import sys
import time

import numpy
import torch
from torch import nn


def mlp(width, depth):
    return nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.ReLU()))).cuda()


def checkpoint():
    """Resumes from last.pt, saves it each epoch, and saves best.pt when the loss is the best of this run."""
    model = mlp(2048, 4)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    epoch, best = 0, float("inf")
    if os.path.exists("last.pt"):
        print("last.pt has", os.path.getsize("last.pt"), "bytes", flush=True)
        saved = torch.load("last.pt")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        epoch = saved["epoch"]
    print("starts at epoch", epoch, flush=True)
    for epoch in range(epoch, int(os.environ.get("EPOCHS", 1000))):
        for _ in range(40):
            x = torch.randn(1024, 2048, device="cuda")
            loss = (model(x) - x).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch + 1}, "last.pt")
        if loss.item() < best:
            best = loss.item()
            torch.save(model.state_dict(), "best.pt")


def trainer():
    from transformers import Trainer, TrainingArguments

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = mlp(256, 2)

        def forward(self, x, labels):
            return {"loss": (self.net(x) - labels).square().mean()}

    data = [{"x": torch.randn(256), "labels": torch.randn(256)} for _ in range(512)]
    settings = dict(max_steps=100000, save_steps=100, save_total_limit=2, report_to=[], disable_tqdm=True)
    Trainer(Net(), TrainingArguments("out", **settings), train_dataset=data).train()


def sweep():
    """Evaluates a model at several values of one of its attributes."""

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head, self.temperature = mlp(64, 40), nn.Linear(64, 10).cuda(), 1.0

        def forward(self, x):
            return (self.head(self.body(x) + x) / self.temperature).softmax(-1)

    torch.manual_seed(0)
    model, data = Net().eval(), torch.randn(100, 8, 64, device="cuda")
    with torch.no_grad():
        for model.temperature in (1.0, 0.3, 0.1):
            score = torch.stack([model(x).amax(-1) for x in data]).mean().item()
            print("temperature", model.temperature, "score", round(score, 4), flush=True)


class Curriculum(torch.utils.data.Dataset):
    epoch = 0

    def __len__(self):
        return 64

    def __getitem__(self, index):
        return torch.full((64,), float(self.epoch))


class Augmented(torch.utils.data.Dataset):
    def __init__(self):
        self.rng = numpy.random.default_rng(0)

    def __len__(self):
        return 128

    def __getitem__(self, index):
        time.sleep(0.003)
        return torch.from_numpy(self.rng.normal(size=64)).float()


def fit(data, epochs, **more):
    model, seen = mlp(64, 2), []
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    loader = torch.utils.data.DataLoader(data, 8, **more)
    for data.epoch in range(epochs):
        for x in loader:
            seen.append(x)
            loss = (model(x.cuda()) - x.cuda()).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print("final loss", round(loss.item(), 3), "distinct samples", len(torch.cat(seen).unique(dim=0)), flush=True)


def curriculum():
    fit(Curriculum(), 8, num_workers=4)


def augmented():
    fit(Augmented(), 3)


def short():
    """A short job that a compiler speeds up in each step, and slows as a whole."""
    began = time.time()

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.w = nn.Parameter(torch.ones(1, device="cuda"))

        def forward(self, x):
            for _ in range(6):
                x = (x * self.w + 1).tanh() * 0.5 + x.sigmoid()
            return x

    model, x = Net(), torch.randn(1 << 24, device="cuda")
    with torch.no_grad():
        for _ in range(100):
            y = model(x)
    print("sum", round(y.mean().item(), 3), "elapsed", round(time.time() - began, 2), "s", flush=True)


def autocast_blocks():
    """Each call has an autocast block of its own, whose casts are freed, and keeps its result in a dataclass."""
    import dataclasses

    @dataclasses.dataclass
    class Output:
        scores: torch.Tensor

    class Net(nn.Sequential):
        def forward(self, x):
            return Output(super().forward(x) + x)

    model, results = Net(*mlp(64, 40)), []
    for x in torch.randn(200, 8, 64, device="cuda"):
        with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            results.append(model(x))
        torch.full((64, 64), float("nan"), device="cuda", dtype=torch.bfloat16)
    print("score", round(torch.stack([result.scores for result in results]).square().mean().item(), 4))


def joins():
    import threading

    model = mlp(64, 2)
    for x in torch.randn(50, 8, 64, device="cuda"):
        model(x)
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join()


def jax_profiler():
    import jax

    x = jax.numpy.ones((1024, 1024))
    with jax.profiler.trace("profile"):
        for _ in range(20):
            (x @ x).block_until_ready()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
