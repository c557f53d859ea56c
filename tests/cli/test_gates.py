"""Gates and diff never pass on what they did not see."""

import json

from harness import TESTS, Case, log
from traces import Trace, steps

RECORDINGS = TESTS / "recordings"
SLOW = RECORDINGS / "default_stream.slow.gpudiag"
FIXED = RECORDINGS / "default_stream.fixed.gpudiag"


class Gates(Case):
    def reason(self, *arguments, status, **options):
        return self.report(*arguments, status=status, **options)["gates"][-1]["reason"]

    def test_an_id_that_was_not_checked_fails(self):
        gate = ("--fail-on", "default-stream")
        self.assertEqual(self.reason("analyze", FIXED, *gate, status=0), "none found")
        self.assertIn("does not check it", self.reason("warmup", SLOW, *gate, status=1))
        tegrastats = log("tegrastats.log").encode()
        self.assertIn("needs a trace", self.reason("analyze", "-", *gate, stdin=tegrastats, status=1))
        self.reason("analyze", "-", "--fail-on", "error", stdin=tegrastats, status=0)

    def test_a_report_of_the_first_release_is_gated_on_what_that_checked(self):
        old = TESTS / "formats" / "report-v1.json"
        self.reason("analyze", old, "--fail-on", "event-chain", status=0)
        self.assertIn("did not check", self.reason("analyze", old, "--fail-on", "slow-steps", status=1))

    def test_every_check_has_an_outcome(self):
        outcomes = {check["id"]: check for check in self.report("analyze", SLOW)["checks"]}
        self.assertEqual(outcomes["default-stream"]["outcome"], "found")
        self.assertEqual(outcomes["straggler"]["outcome"], "clean")
        self.assertEqual(outcomes["low-clocks"]["outcome"], "not-measurable")
        self.assertIn("needs", outcomes["low-clocks"]["reason"])

    def test_an_ignored_finding_is_reported_and_fails_nothing(self):
        self.reason("analyze", SLOW, "--fail-on", "warning", "--ignore", "host-sync", status=1)
        report = self.report("analyze", SLOW, "--fail-on", "warning", "--ignore", "default-stream", "--junit", "j.xml")
        self.assertTrue(report["findings"][0]["ignored"])
        self.assertNotIn("<failure", (self.folder / "j.xml").read_text())
        self.refuses("not a finding's id", "analyze", SLOW, "--ignore", "warning")
        self.refuses("contradict", "analyze", SLOW, "--ignore", "host-sync", "--fail-on", "host-sync")

    def test_bounds_have_units(self):
        trace = steps(lambda t: t.launch(0, 3000))
        for bound, status in (("4ms", 0), ("2 ms", 1), ("3500us", 0), ("0.002s", 1), ("0.004", 0)):
            self.reason("analyze", "-", "--require", f"step_p99_s<{bound}", stdin=trace, status=status)
        busy = RECORDINGS / "usage.gpu-bound.gpudiag"
        for bound, status in (("80G", 0), ("1MiB", 1), ("1T", 0)):
            self.reason("analyze", busy, "--require", f"peak_memory_bytes<{bound}", status=status)
        self.refuses("a time such as", "analyze", SLOW, "--require", "step_s<8G")
        self.refuses("a size such as", "analyze", SLOW, "--require", "peak_memory_bytes<8ms")
        self.refuses("without a unit", "analyze", SLOW, "--require", "kernels<8ms")

    def test_a_share_is_not_taken_for_a_percentage(self):
        self.refuses("from 0 to 1. Write 80% or 0.8", "analyze", SLOW, "--require", "gpu_busy<80")
        self.reason("analyze", SLOW, "--require", "gpu_busy<80%", status=1)
        self.reason("analyze", SLOW, "--require", "gpu_busy>=0", status=0)

    def test_a_window_without_work_passes_nothing(self):
        self.assertIn("no GPU work", self.reason("analyze", FIXED, "--to", "0.01", "--fail-on", "warning", status=1))
        self.assertIn("no GPU work", self.reason("run", "--delay=60", "--fail-on=warning", "--", "true", status=1))
        self.assertIn("no GPU work", self.reason("run", "--fail-on", "host-sync", "--", "true", status=1))

    def test_one_kernel_one_range_and_the_overlap_of_copies(self):
        def run(length):
            trace = Trace()
            for _ in range(20):
                trace.launch(0, 9000, "void net::big<float>(int)")
                trace.add("user_annotation", "head", trace.now, 6)
                trace.launch(0, length, "void net::small<float>(int)")
                trace.sync()
            return self.write(f"{length}.json", json.dumps(self.analyze(trace.text())))

        for subject in ("kernel[small]", "kernel[net::sma]", "range[head]"):
            self.reason("analyze", run(100), "--require", f"{subject}<110us", status=0)
            self.reason("analyze", run(120), "--require", f"{subject}<110us", status=1)
            self.reason("diff", run(100), run(120), "--max-slowdown=5%", "--of", subject, status=1)
        self.reason("diff", run(100), run(120), "--max-slowdown=5%", status=0)
        self.assertIn("not measured", self.reason("analyze", run(100), "--require", "kernel[gone]<1s", status=1))
        self.reason("diff", run(100), run(100), "--max-slowdown=5%", "--of=range[gone]", status=1)
        for variant, status in (("slow", 1), ("fixed", 0)):
            copies = RECORDINGS / f"pageable_copy.{variant}.gpudiag"
            self.reason("analyze", copies, "--require", "copy_overlap>50%", status=status)


class Diff(Case):
    def diff(self, before, after, status):
        files = [self.write(name, content) for name, content in (("a", before), ("b", after))]
        return self.report("diff", *files, "--max-slowdown", "5%", status=status)

    def test_without_a_loop_kernel_time_and_memory_count(self):
        def suite(factor, memory):
            trace = Trace()
            for test in range(30):
                trace.launch(0, 1000 * factor, f"kernel_{test}")
                trace.now += 20_000
            report = self.analyze(trace.text())
            report["metrics"]["peak_memory_bytes"] = memory << 30
            return json.dumps(report)

        report = self.diff(suite(1, 2), suite(1.4, 12), status=1)
        self.assertRegex(report["verdict"], "Kernel time .* 1.40x slower.*memory went from 2 GiB to 12 GiB")
        self.assertAlmostEqual(report["metrics"]["memory_increase"], 5)
        self.diff(suite(1, 2), suite(1, 2), status=0)

    def test_a_peak_with_the_context_is_not_compared_with_one_without(self):
        report = self.report("analyze", RECORDINGS / "usage.gpu-bound.gpudiag")
        self.assertEqual(report["metrics"]["peak_memory_is_nvml"], 0)
        self.assertEqual(self.diff(json.dumps(report), json.dumps(report), 0)["metrics"]["memory_increase"], 0)
        for changed in ({"peak_memory_is_nvml": 1}, {"peak_memory_bytes": 538 << 20}):
            metrics = {key: value for key, value in report["metrics"].items() if key != "peak_memory_is_nvml"}
            other = json.dumps(dict(report, metrics={**metrics, **changed}))
            self.assertNotIn("memory_increase", self.diff(other, json.dumps(report), 0)["metrics"])

    def test_unlike_steps_in_reports_that_do_not_describe_them(self):
        def released(count, name, length):
            trace = Trace()
            for _ in range(count):
                trace.launch(0, length, name)
                trace.sync()
            report = self.analyze(trace.text())
            for phase in report["ledger"]:
                phase.pop("step_kernels", None)
            return json.dumps(report)

        self.assertIn("whole loop", self.diff(released(47, "tuned", 400), released(400, "plain", 250), 1)["verdict"])
        self.diff(released(47, "same", 400), released(400, "same", 100), status=1)
        self.diff(released(47, "same", 400), released(400, "same", 400), status=0)

    def test_several_runs_a_side(self):
        def runs(*lengths):
            return [self.write(f"{n}.json", steps(lambda trace: trace.launch(0, n))) for n in lengths]

        gate = ("diff", "--max-slowdown=5%", "--before", *runs(1000, 1090, 1040), "--after")
        self.assertIn("scatter", self.report(*gate, *runs(1100, 1030, 1150))["verdict"])
        self.report(*gate, *runs(1300, 1230, 1350), status=1)
        self.refuses("both --before and --after", *gate[:-1])

    def test_like_loops_are_compared_and_the_part_that_moved_is_named(self):
        def run(*loops):
            trace = Trace()
            for name, count, length in loops:
                for _ in range(count):
                    for layer in name:
                        trace.launch(0, length, name + layer)
                    trace.sync()
            return trace.text()

        before = run(("train", 40, 1000))
        added = self.diff(before, run(("train", 40, 1000), ("evaluate", 900, 100)), status=0)
        self.assertAlmostEqual(added["metrics"]["slowdown"], 0, delta=0.02)
        self.assertEqual(added["metrics"]["comparable"], 0)
        slower = self.diff(before, run(("train", 40, 1300), ("evaluate", 900, 100)), status=1)
        self.assertIn("moved most is kernels", slower["verdict"])
        self.assertEqual(slower["part_changes"][0]["part"], "kernels")

    def test_a_clock_hides_no_slowdown(self):
        def frames(work):
            trace = Trace()
            for frame in range(80):
                trace.now = frame * 20_000
                trace.launch(0, work + frame * 37 % 400)
                trace.sync()
            return trace.text()

        self.assertIn("without the wait", self.diff(frames(3000), frames(6000), status=1)["verdict"])
