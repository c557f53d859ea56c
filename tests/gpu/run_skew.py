#!/usr/bin/env python3
"""Checks the skew probe, and two ranks that share this machine's GPU."""

import os
import shutil
import subprocess
import sys

from suite import SOURCES, Suite, first_finding, line_marked

RANK = str(SOURCES / "programs" / "ranks.py")


class Skew(Suite):
    def probe(self):
        rows = [row for row in self.ask("skew-probe", "skew", "--devices", "0")["skew_ways"] if row["pinned"]]
        in_turn, graphs = ([row["skew_s"] for row in rows if row["way"] == way] for way in ("in turn", "graphs"))
        text = f"in turn {[round(s * 1e6) for s in in_turn]} µs, graphs {[round(s * 1e6) for s in graphs]} µs"
        self.check("probe", text, in_turn[0] * 2 < in_turn[1] < in_turn[2] / 2 and graphs[2] < in_turn[2] / 5)

    def expect(self, name, report, late):
        first = first_finding(report)
        ranks = sorted(row["rank"] for row in report.get("ranks", []))
        found = (first["id"], first["evidence"].get("rank"), (first["sites"] or [{}])[0].get("line"))
        text = f"ranks {ranks}, {found}, delay {first['evidence'].get('delay_s', 0):.2f} s of 1.20"
        self.check(
            name, text, ranks == [0, 1] and found == ("straggler", late, line_marked("programs/ranks.py", "# late"))
        )

    def run(self):
        if self.wants("probe"):
            self.probe()
        if self.wants("torchrun", "torch"):
            launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"]
            self.expect("torchrun", self.ask("torchrun", "skew", "--timeout", "45", "--", *launcher, RANK, "1"), 1)
            self.ask("punctual", "skew", "--timeout", "45", "--", *launcher, RANK, "-1")
            self.confirm_fix("straggler", "torchrun", "punctual")
        if self.wants("mpirun", "torch") and shutil.which("mpirun"):
            job = dict(os.environ, MASTER_ADDR="127.0.0.1", MASTER_PORT="29517")
            options = ["--timeout", "40", "--save", self.keep / "runs" / "%h-%r"]
            inside = [self.gpudiag, "run", *options, "--", sys.executable, RANK, "0"]
            launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
            subprocess.run([*launcher, *inside], env=job, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            self.expect("mpirun", self.ask("mpirun", "skew", self.keep / "runs"), 0)


if __name__ == "__main__":
    Skew.main()
