"""Writes files with real torch.save: KIND.plain.pt, and KIND.CHANGE.pt for what a change could make of it."""

import argparse
import collections
import copy
import dataclasses

import numpy
import torch


@dataclasses.dataclass
class Detections:
    boxes: list


def save(kind, plain, **changes):
    torch.save(plain, f"{kind}.plain.pt")
    for name, change in changes.items():
        torch.save(change, f"{kind}.{name}.pt")


torch.manual_seed(0)
logits = torch.randn(400, 8)
results = {
    "logits": logits,
    "labels": logits.argmax(1).tolist(),
    "features": logits.numpy() * 2,
    "texts": ["a cat", "a dog"],
    "by_file": {f"photos/{number}.jpg": number / 7 for number in range(300)},
    "found": Detections([[1.5, 2.5], [3.5, 4.5]]),
    "metrics": collections.OrderedDict(accuracy=0.9, f1=numpy.float32(0.8), correct=numpy.int64(360)),
    "elapsed": 4.5,
    "step_times": [0.25, 0.5],
    "args": argparse.Namespace(batch_size=32, amp=False),
}


def but(**changed):
    return {**results, **changed}


def scored(**changed):
    return but(metrics=collections.OrderedDict(results["metrics"], **changed))


save(
    "results",
    results,
    rounded=but(logits=logits * 1.0001, features=results["features"] * 1.0001),
    quicker=but(elapsed=1.5, step_times=[0.1, 0.1]),
    configured=but(args=argparse.Namespace(batch_size=256, amp=True)),
    reordered=dict(reversed(list(results.items()))),
    transposed=but(logits=logits.t().contiguous().t()),
    misread=but(logits=logits.view(8, 400).t()),
    renamed={key.replace("logits", "_orig_mod.logits"): value for key, value in results.items()},
    reshaped=but(logits=logits.view(8, 400)),
    shuffled=but(logits=logits.flip(0)),
    labels=but(labels=[0] * 400),
    fewer=but(labels=results["labels"][:384]),
    features=but(features=-results["features"]),
    texts=but(texts=["a cat", "a cow"]),
    by_file=but(by_file=dict.fromkeys(results["by_file"], 1.0)),
    found=but(found=Detections([[1.5, 2.5]])),
    accuracy=scored(accuracy=0.4),
    f1=scored(f1=numpy.float32(0.3)),
    correct=scored(correct=numpy.int64(160)),
)
planes = torch.randn(2, 3, 4, 5)
last = planes.contiguous(memory_format=torch.channels_last)
doubled = last * 2
save("views", [planes, planes[0]], laid_out=[last, last[0]], spoiled=[doubled, doubled[0]])


class Sized:
    def __getnewargs_ex__(self):
        return (), {"size": 2}


def rare(count):
    ring = ([],)
    ring[0].append(ring)
    return {"ring": ring, "huge": 1 << 4000, "sized": Sized(), "count": count}


torch.save(rare(360), "rare.plain.pt", pickle_protocol=4)
torch.save(rare(160), "rare.other.pt", pickle_protocol=4)
save("list", [0.25, 0.5, 0.75], rounded=[0.25, 0.5, 0.75001], other=[0.25, 0.5, 1.0])

model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4))
model[0].__dict__["owner"] = model
laid_out, spoiled = copy.deepcopy(model).to(memory_format=torch.channels_last).eval(), copy.deepcopy(model)
spoiled[0].weight.data *= 2
save("model", model, laid_out=laid_out, spoiled=spoiled)
