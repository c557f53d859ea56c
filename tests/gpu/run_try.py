"""`gpudiag try` on stock programs: it must gain what a fix by hand gains, and so must its lines once pasted."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

from paste import paste
from suite import SOURCES, Suite

SIDE_BY_SIDE = 8
# Their steps take up to twice as long while many others start, so they run after those, and fewer at a time.
HOST_LIMITED = {"lightning", "loader_train", "resnet_one", "anomaly", "shapes", "big_optimizer", "recomputed"}
HOST_LIMITED_SIDE_BY_SIDE = 2
# Whole programs, which the host limits too. Compiling one would hold up the others for a minute.
APPS = {"embed_corpus": "compile", "llm_eval": "compile,static-cache"}
MORE_WORKERS = {
    "where": "as an argument of DataLoader",
    "line": "num_workers=8, persistent_workers=True, pin_memory=True",
}
HALF = {"where": "before the loop", "line": "model, x = model.half(), x.half()"}
# The longest first: the file, the job, its steps, the fix by hand as a variant or a line, and further options.
FIXED = {
    "gpt_odd_vocabulary": ("busy", "gpt_odd_vocabulary", 12, "padded"),
    "lightning": ("harnesses", "lightning_photos", 40, MORE_WORKERS, "--runs", 14),
    "loader_train": ("idle", "loader_train", 24, "workers_pinned"),
    "trainer": ("harnesses", "trainer_text", 24, "tf32"),
    "resnet_train": ("busy", "resnet_train", 12, "channels_last"),
    "gpt_eager_attention": ("busy", "gpt_eager_attention", 10, "sdpa", "--skip", "compile"),
    "pointwise_chain": ("busy", "pointwise_chain", 90, "compiled"),
    "bert_train": ("busy", "bert_train", 12, "tf32"),
    "resnet_one": ("idle", "resnet_one", 150, "graph"),
    "anomaly": ("idle", "anomaly", 16, "off"),
    "shapes": ("idle", "shapes", 24, "no_benchmark"),
    "big_optimizer": ("busy", "big_optimizer", 20, "fused"),
    "recomputed": ("habits", "recomputed", 12, "kept", "--skip", "compile"),
    "vit_infer": ("busy", "vit_infer", 12, HALF, "--lower-precision"),
}


def outcomes(report):
    return {row["change"]: row["outcome"] for row in report.get("changes", []) if row["outcome"] != "baseline"}


def listed(report):
    return ", ".join(f"{name} {outcome}" for name, outcome in outcomes(report).items())


class Try(Suite):
    def command(self, source, job, steps, *variants):
        return [sys.executable, SOURCES / "try_job.py", source, job, steps, *variants]

    def attempt(self, name, file, job, steps, *options, **variables):
        command = self.command(SOURCES / "stock" / f"{file}.py", job, steps, "plain")
        return self.ask(name, "try", "--verbose", *options, "--", *command, **variables)

    def time_by_itself(self, name, file, job, steps, *variants, lines=()):
        source = shutil.copytree(SOURCES / "stock", self.scratch / name) / f"{file}.py"
        paste(source, job, lines)
        words = [str(word) for word in self.command(source, job, steps, *variants)]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        (self.keep / f"{name}.txt").write_text(done.stderr[-4000:] + done.stdout)
        times = dict(re.findall(r"(\w+) ([\d.]+) ms$", done.stdout, re.M))
        return [float(times[variant]) for variant in variants]

    def check_fix(self, name, file, job, steps, by_hand, *options):
        # Waiting for a turn must not use up the time that `try` allows itself.
        limits = ["--timeout", 400, *([] if "--runs" in options else ["--runs", 9])]
        report = self.attempt(name, file, job, steps, *limits, *options)
        if isinstance(by_hand, str):
            plain, fixed = self.time_by_itself(f"{name}.hand", file, job, steps, "plain", by_hand)
        else:
            (plain,) = self.time_by_itself(f"{name}.plain", file, job, steps, "plain")
            (fixed,) = self.time_by_itself(f"{name}.hand", file, job, steps, "plain", lines=[by_hand])
        speedup = report["metrics"].get("speedup", 1)
        if "lines" not in report:
            return self.row(name, f"by hand {plain / fixed:.2f}x; {listed(report)}", [report["verdict"]])
        (pasted,) = self.time_by_itself(f"{name}.pasted", file, job, steps, "plain", lines=report["lines"])
        share = (1 - 1 / speedup) / (1 - fixed / plain)
        before = report["changes"][0].get("step_s", 0) * 1e3
        wrong = ["under 90% of the saving by hand"] * (fixed < plain and share < 0.9)
        wrong += ["the pasted lines give another gain"] * (abs(plain / pasted / speedup - 1) > 0.1)
        self.row(
            name,
            f"try {speedup:.2f}x ({before:.3g} to {before / speedup:.3g} ms), by hand {plain / fixed:.2f}x "
            f"({plain:.3g} to {fixed:.3g}), {share:.0%} of its saving, pasted {plain / pasted:.2f}x ({pasted:.3g}); "
            + listed(report),
            wrong,
        )

    def check_app(self, name):
        app = next(one for one in json.loads((SOURCES / "apps/truth.json").read_text()) if one["name"] == name)
        folder = shutil.copytree(SOURCES / "apps", self.scratch / name)
        subprocess.run([sys.executable, "make_data.py"], cwd=folder, check=True, capture_output=True)
        shutil.copy(SOURCES / "round/turn.py", folder)
        command = ["env", "-C", folder, *app["command"]]
        report = self.ask(name, "try", "--verbose", "--timeout", 400, "--runs", 7, "--skip", APPS[name], "--", *command)
        texts = [subprocess.run(command + more, capture_output=True, text=True).stdout for more in ([], app["fix"])]
        plain, fixed = (float(re.search(app["seconds"], text)[1]) for text in texts)
        speedup = report["metrics"].get("speedup", 1)
        share = (1 - 1 / speedup) / (1 - fixed / plain)
        text = f"try {speedup:.2f}x, by hand {plain / fixed:.2f}x, {share:.0%} of its saving; {listed(report)}"
        self.check(name, text, share >= 0.9)

    def check_endless(self, name):
        # What a rerun writes to a file is thrown away.
        os.mkfifo(waits := self.scratch / "waits")
        pipe = os.open(waits, os.O_RDWR)
        began = time.monotonic()
        report = self.attempt(name, "busy", "vit_infer", 10**6, START_S="10", WAITS=str(waits))
        took = time.monotonic() - began - sum(map(float, os.read(pipe, 1 << 16).split()))
        shown = len(re.findall(r"gpudiag: run \d+:", (self.keep / f"{name}.txt").read_text()))
        right = took < 180 and outcomes(report).get("tf32") == "kept" and shown >= 4
        self.check(name, f"{took:.0f} s without its waits for the GPU, {shown} runs shown; {listed(report)}", right)

    def check_tuned(self, name, *options):
        report = self.attempt(name, "busy", "tuned_matmuls", 30, *options)
        right = report["metrics"].get("speedup") == 1 and (not options or "no-gain" in outcomes(report).values())
        self.check(name, f"{report['verdict'][:60]} {listed(report)}", right)

    def check_corrupt(self, name):
        report = self.attempt(name, "busy", "tuned_matmuls", 12, "--with", "SKIP_A_LAYER=1")
        self.check(name, listed(report), outcomes(report) == {"SKIP_A_LAYER=1": "wrong-results"})

    def check_jax(self, name):
        report = self.attempt(name, "idle", "rejit", 16, "--only", "jax-cache", "--runs", 6, "--timeout", 400)
        self.check(name, f"{report['verdict'][:60]} {listed(report)}", outcomes(report) == {"jax-cache": "kept"})

    def run(self):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(self.scratch / "bytecode"))
        # The jobs that are being timed need cores too.
        os.environ.update(TURN=self.turns(), OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="4")
        cases = [
            (self.check_endless, "endless"),
            *((self.check_app, name) for name in APPS),
            *((self.check_fix, name, *row) for name, row in FIXED.items()),
            (self.check_jax, "jax"),
            (self.check_tuned, "tuned_matmuls.forced", "--only", "graph,gc-freeze", "--runs", 9),
            (self.check_corrupt, "corrupt"),
            (self.check_tuned, "tuned_matmuls"),
        ]
        cases = [case for case in cases if self.wants(case[1], "jax" if case[1] == "jax" else "torch")]
        if cases:
            # The tracer's cost is measured in the first long run, which must have the GPU to itself.
            self.ask("calibration", "run", "--", self.programs / "launch_bound", "slow")
        for host_limited, at_once in ((False, SIDE_BY_SIDE), (True, HOST_LIMITED_SIDE_BY_SIDE)):
            chosen = [case for case in cases if (case[1] in HOST_LIMITED or case[1] in APPS) == host_limited]
            self.side_by_side(chosen, at_once)


Try.main()
