"""Attaching to running jobs, and a long run of graphs."""

import os
import signal
import subprocess
import sys
import time

from suite import SOURCES, Suite, warnings

STOCK = {
    "resnet_one": ("idle", "plain"),
    "vit_one": ("idle", "graph"),
    "small_train": ("idle", "plain"),
    "loader_train": ("idle", "plain"),
    "logged_train": ("idle", "plain"),
    "jax_eager": ("others", "plain"),
    "cupy_gram": ("others", "plain"),
}
# A job that never waits has this many launches queued, and the first that is traced runs after them.
QUEUED = {"sgemm": 1024, "cupy_gram": 1024}
TWICE = ("resnet_one", "vit_one", "sgemm")


def first_warning(report):
    """What is only info can be of the start, which an attach does not see."""
    return (warnings(report) or ["no warning"])[0]


class Attach(Suite):
    def attach(self, name, job, *options):
        saved = self.keep / f"{name}.attach.gpudiag"
        saved.unlink(missing_ok=True)
        return self.ask(f"{name}.attach", "attach", job.pid, "--yes", "--save", saved, *options)

    def agrees_with_run(self, name, command):
        turn, is_native = self.turns(), command[0] != sys.executable
        command = ["flock", turn, "sh", "-c", 'echo in the loop; exec "$@"', "sh", *command] if is_native else command
        wanted = first_warning(self.ask(name, "run", "--", *command, STEPS="60", TURN=turn))
        endless, log = dict(os.environ, STEPS=str(10**8), TURN=turn), self.keep / f"{name}.job.txt"
        with subprocess.Popen(command, env=endless, stdout=log.open("w"), start_new_session=True) as job:
            try:
                while "in the loop" not in log.read_text() and job.poll() is None:
                    time.sleep(0.05)
                time.sleep(1.5 if is_native else 0.2)
                began = time.monotonic()
                report = self.attach(name, job)
                took = time.monotonic() - began
                again = self.attach(f"{name}.again", job) if name in TWICE else report
                step_s = report["metrics"].get("step_s", 0)
                checks = {
                    "another finding": first_warning(report) == wanted == first_warning(again),
                    "incomplete": report["capture"]["complete"] and again["capture"]["complete"],
                    "slow": took <= 5 + QUEUED.get(name, 0) * step_s or step_s > 0.05,
                    "the job ended": job.poll() is None,
                }
            finally:
                os.killpg(job.pid, signal.SIGTERM)
        text = f"{first_warning(report)} for {wanted}, in {took:.1f} s"
        self.row(name, text, [what for what, holds in checks.items() if not holds])

    def keeps_the_losses(self, times=200):
        command = [sys.executable, SOURCES / "programs" / "repeatable.py"]
        logs = [self.keep / f"losses.{side}.txt" for side in ("attached", "alone")]
        jobs = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log.open("w")) for log in logs]
        while not logs[0].read_text() and jobs[0].poll() is None:
            time.sleep(0.1)
        seen = sum(
            jobs[0].poll() is None and self.attach("losses", jobs[0], "--duration", 0.05)["metrics"]["kernels"] > 0
            for _ in range(times)
        )
        for job in jobs:
            job.communicate()
        pairs = list(zip(*(log.read_text().split() for log in logs)))
        same = len(pairs) > 10 and all(one == other for one, other in pairs) and jobs[0].returncode == 0
        text = f"{seen} of {times} saw kernels; {len(pairs)} losses compared; exit status {jobs[0].returncode}"
        self.check("losses", text, same and seen == times)

    def follows_many_graphs(self, native):
        first = self.ask("graphs.short", "run", "--", native, "large_graph", "plain", STEPS="16")["metrics"]
        steps = int(31e6 / (first["kernels"] / 20))
        report = self.ask("graphs", "run", "--keep", 2, "--", native, "large_graph", "plain", STEPS=str(steps))
        each, usual = (one["kernel_s"] / max(1, one["kernels"]) for one in (report["metrics"], first))
        (loop,) = (phase for phase in report["ledger"] if phase["kind"] == "loop")
        checks = {
            "incomplete": report["capture"]["complete"],
            "other times": 0.5 < each / usual < 2,
            "not the run's end": sum(phase["length_s"] for phase in report["ledger"]) < 2 * loop["length_s"],
            "not followed": report["metrics"]["steps"] >= 0.98 * steps,
        }
        text = f"after {report['metrics']['steps']} of {steps} launches a kernel takes {each * 1e6:.1f} us"
        self.row("graphs", text, [what for what, holds in checks.items() if not holds])

    def run(self):
        native = self.programs / "cublas_stock"
        jobs = {
            name: [sys.executable, SOURCES / "stock" / f"{source}.py", name, variant]
            for name, (source, variant) in STOCK.items()
            if self.wants(name, name.split("_")[0] if source == "others" else "torch")
        }
        jobs |= {
            name: [native, name, "plain"] for name in ("sgemm", "tail_sync") if self.wants(name) and native.exists()
        }
        if self.wants("ranks", "torch"):
            launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
            jobs["ranks"] = [*launcher, "--nproc-per-node=2", SOURCES / "programs/parallel.py", "ddp", "late"]
        self.side_by_side([(self.agrees_with_run, *job) for job in jobs.items()], 4)
        if self.wants("losses", "torch"):
            self.keeps_the_losses()
        if self.wants("graphs") and native.exists():
            self.follows_many_graphs(native)


Attach.main()
