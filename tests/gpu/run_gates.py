"""Gates on real runs: a 5% limit with several runs a side, and calls that fail unchecked."""

import subprocess

from suite import Suite, first_finding, line_marked

COMPARISONS = 20
RUNS_A_SIDE = 3


class Gates(Suite):
    def side(self, name, percent):
        names = [f"{name}.{run}" for run in range(RUNS_A_SIDE)]
        for one in names:
            self.ask(one, "run", "--", self.programs / "gated", "kernels", percent)
        return [self.keep / f"{one}.json" for one in names]

    def passes(self, before, after):
        command = [self.gpudiag, "diff", "--max-slowdown", "5%", "--before", *before, "--after", *after]
        return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0

    def check_slowdown(self):
        before, passed, failed = self.side("first", 100), 0, 0
        for number in range(COMPARISONS):
            same, slower = self.side(f"same{number}", 100), self.side(f"slower{number}", 110)
            passed += self.passes(before, same)
            failed += not self.passes(before, slower)
            before = same
        self.check("unchanged", f"passes {passed} of {COMPARISONS}", passed >= COMPARISONS - 1)
        self.check("10% more work", f"fails {failed} of {COMPARISONS}", failed >= COMPARISONS - 1)

    def check_failed_calls(self):
        for variant in ("slow", "fixed"):
            report = self.ask(f"unchecked.{variant}", "run", "--", self.programs / "unchecked", variant)
            found = {one["subject"]: one for one in report["findings"] if one["id"] == "failed-calls"}
            lines = [site.get("line") for site in first_finding(report)["sites"]]
            at_its_line = first_finding(report) is found.get("cudaMemcpy2DAsync")
            at_its_line &= lines == [line_marked("programs/unchecked.cu", "// fault")]
            right = at_its_line and len(found) == 2 if variant == "slow" else not found
            self.check(f"unchecked.{variant}", " ".join(found), right)

    def run(self):
        if self.wants("unchecked"):
            self.check_failed_calls()
        if self.wants("slowdown"):
            self.check_slowdown()


Gates.main()
