#!/usr/bin/env python3
"""Long runs: a slow step gives a snapshot that names its cause, and a paced loop none. FLIGHT_S sets their length."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from suite import SOURCES, Suite

# The job, its variant, the options, and the cause that a snapshot must name.
CASES = {
    "server": ("server", "plain", ["--snapshot-on", "step_s>100ms"], "tuning"),
    "server_threads": ("server", "threads", ["--snapshot-on", "step_s>100ms"], "tuning"),
    "frames_collected": ("frames_collected", "plain", ["--snapshot-on", "step_s>60ms"], "collection"),
    "frames_paced": ("frames_paced", "plain", ["--snapshot-on", "step_s>60ms"], None),
    "light": ("frames_paced", "plain", ["--light"], None),
}


class Flight(Suite):
    def fly(self, name):
        job, variant, options, cause = CASES[name]
        folder = self.keep / f"{name}.snapshots"
        command = [sys.executable, SOURCES / "stock" / "tails.py", job, variant]
        limits = ["--timeout", os.environ.get("FLIGHT_S", "120"), "--snapshot-dir", folder]
        report = self.ask(name, "run", *options, *limits, "--", *command, STEPS=str(10**7))
        snapshots = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
        # The time limit gives one too.
        slow = [one["slow_steps"] for one in snapshots if "A step took" in one["verdict"]]
        causes = [max(groups, key=lambda group: group["worst_s"])["cause"] for groups in slow]
        metrics = report["metrics"]
        checks = {
            "another cause": causes[:1] == ([cause] if cause else []),
            "no loop": metrics.get("steps") and metrics.get("kernels_share"),
            "damaged records": "impossible" not in " ".join(report["notes"]),
            "steps that are not the frames": job != "frames_paced" or metrics.get("step_s", 0) > 0.9 / 60,
        }
        text = f"{metrics.get('steps')} steps, {metrics['kernels']} kernels kept, causes {sorted(set(causes))}"
        self.row(name, text, [what for what, holds in checks.items() if not holds])

    def run(self):
        with ThreadPoolExecutor(len(CASES)) as pool:
            list(pool.map(self.fly, [name for name in CASES if self.wants(name, "torch")]))


if __name__ == "__main__":
    Flight.main()
