"""The real tracer, on a double of CUPTI."""

import os
import signal
import sys

from harness import DOUBLES, TESTS, Case, ids, needs_tracer, warnings, native_only

PROGRAM = str(DOUBLES / "double_program")
OLD_LIBRARIES = f"{DOUBLES}/old:{DOUBLES}"
SCRIPT = f"""import ctypes, time
cuda = ctypes.CDLL("{DOUBLES}/libcupti.so.13")
cuda.double_init()
def étape():
    time.sleep(0.002)
    cuda.double_launch(4000)
    cuda.double_synchronize()
for _ in range(30):
    étape()
"""


@needs_tracer
class Tracer(Case):
    def setUp(self):
        super().setUp()
        self.environment.update(LD_LIBRARY_PATH=str(DOUBLES), DOUBLE_DRIVER="0")

    def trace(self, ending, *options, steps=30, **more):
        return self.report("run", *options, "--", PROGRAM, str(steps), ending, **more)

    def sync_site(self, report):
        return next(finding for finding in report["findings"] if finding["id"] == "host-sync")["sites"][0]

    def test_the_native_line_through_a_shell(self):
        site = self.sync_site(self.report("run", "--", "sh", "-c", f"{PROGRAM} 30 exit && true"))
        lines = (TESTS / "doubles" / "program.cpp").read_text().splitlines()
        self.assertEqual(site["function"], "step")
        self.assertIn("// fault", lines[site["line"] - 1])

    def test_a_cupti_that_cannot_enable_single_calls_gives_the_same(self):
        old = self.report("run", "--", DOUBLES / "old" / "double_program", "30", "exit", LD_LIBRARY_PATH=OLD_LIBRARIES)
        self.assertTrue(old["capture"]["complete"])
        self.assertEqual(old["metrics"]["kernels"], 30)
        self.assertEqual(self.sync_site(old), self.sync_site(self.trace("exit")))

    @native_only
    def test_the_python_line(self):
        script = str(self.write("modèle.py", SCRIPT))
        for python in os.environ.get("GPUDIAG_TEST_PYTHONS", sys.executable).split():
            site = self.sync_site(self.report("run", "--", python, script))
            self.assertEqual(site, {"function": "étape", "file": "~/modèle.py", "line": 7}, python)

    @native_only
    def test_command_failed_keeps_every_kernel_and_the_status(self):
        endings = {
            "abort": {"signal": signal.SIGABRT},
            "segfault": {"signal": signal.SIGSEGV},
            "handled": {"exit_status": 5},
        }
        for ending, status in endings.items():
            report = self.trace(ending, "--require", "kernels<0", status=4)
            self.assertEqual((ids(report)[0], report["findings"][0]["evidence"]), ("command-failed", status))
            self.assertEqual((report["metrics"]["kernels"], report["capture"]["complete"]), (30, True))

    def test_a_hung_kernel_hides_no_other_and_is_named(self):
        report = self.trace("stuck", "--timeout", "2", steps=5, status=4)
        self.assertEqual((ids(report)[0], report["findings"][0]["evidence"]["kernel"]), ("hang", "endless"))
        self.assertIn("in cudaDeviceSynchronize", report["findings"][0]["summary"])
        self.assertEqual(report["metrics"]["kernels"], 6)

    def test_max_size_stops_the_recording_and_not_the_program(self):
        report = self.trace("flood", "--max-size", "64K", "--save", "saved", steps=1)
        self.assertEqual((warnings(report)[-1:], report["source"]["exit_status"]), (["capture-incomplete"], 0))
        self.assertLess((self.folder / "saved").stat().st_size, 80 << 10)
        self.assertEqual(self.trace("flood", steps=1)["metrics"]["kernels"], 100_001)
        self.refuses("--max-size", "run", "--max-size", "5 apples", "--", "true")

    def test_the_programs_own_limit_on_files_does_not_kill_it(self):
        report = self.report("run", "--", "sh", "-c", f"ulimit -f 40; exec {PROGRAM} 1 flood")
        self.assertEqual((report["source"]["exit_status"], report["capture"]["complete"]), (0, False))

    @native_only
    def test_profiler_conflict(self):
        self.assertEqual(warnings(self.trace("exit", DOUBLE_CUPTI_ERROR="39"))[0], "profiler-conflict")
        self.assertIn("profiler-conflict", ids(self.trace("taken-over", steps=1)))
        self.assertNotIn("profiler-conflict", ids(self.trace("exit", DOUBLE_CUPTI_ERROR="15")))
        for name, conflicts in {"torch/profiler/profiler.py": True, "my/profiler.py": False}.items():
            self.assertEqual(
                "profiler-conflict" in ids(self.report("run", "--", sys.executable, self.write(name, SCRIPT))),
                conflicts,
            )

    @native_only
    def test_a_wrapper_that_clears_or_takes_the_variable(self):
        node = f"DOUBLE_DEVICE_NODE={self.write('dev/nvidia-uvm', '')}"
        cleared = self.report("run", "--", "env", "-i", node, PROGRAM, "100", "exit")
        self.assertEqual(ids(cleared), ["capture-incomplete"])
        self.assertIn("cleared its environment", cleared["findings"][0]["summary"])
        taken = self.report("run", "--", "env", "CUDA_INJECTION64_PATH=/other.so", node, PROGRAM, "100", "exit")
        self.assertEqual(ids(taken), ["profiler-conflict", "capture-incomplete"])
        self.assertTrue(self.report("run", "--", "env", node, PROGRAM, "100", "exit")["capture"]["complete"])

    def test_verbose_says_what_was_loaded_and_no_secret(self):
        arguments = ["--", "env", "HF_TOKEN=tiger", PROGRAM, "3", "exit"]
        told = self.gpudiag("run", "--verbose", *arguments)[1]
        self.assertRegex(told, r"(?s)running env 'HF_TOKEN=\*\*\*'.*looked up.*loaded \S*libcupti.so.13")
        self.assertNotIn("libcupti", self.gpudiag("run", *arguments)[1])

    def test_timeout(self):
        report = self.trace("hang", "--timeout", "2", steps=5, status=4)
        self.assertEqual((report["metrics"]["kernels"], report["source"]["timed_out"]), (5, True))

    def test_a_window_leaves_the_command_running(self):
        command = f"exec >/dev/null 2>&1; echo $$ > pid; exec {PROGRAM} 100000 exit"
        report = self.report("run", "--delay", "0.5", "--duration", "1", "--", "sh", "-c", command)
        os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
        self.assertTrue(report["capture"]["complete"])
        self.assertGreater(report["metrics"]["first_kernel_s"], 0.5)
        self.assertIn("host-sync", ids(report))

    def test_nvtx_ranges_are_recorded(self):
        self.assertIn("steps", self.trace("exit", "--range", "loop")["metrics"])
        self.assertNotIn("steps", self.trace("exit", "--range", "set-up")["metrics"])

    def test_what_stops_the_capture_is_named(self):
        causes = {
            "privileges": {"DOUBLE_CUPTI_ERROR": "35"},
            "Another profiler": {"DOUBLE_CUPTI_ERROR": "39"},
            "dropped": {"DOUBLE_CUPTI_DROPS": "1"},
            "GPUDIAG_CUPTI": {"GPUDIAG_CUPTI": "/nowhere"},
        }
        for cause, variables in causes.items():
            report = self.trace("exit", steps=2, **variables)
            self.assertEqual(warnings(report)[-1], "capture-incomplete")
            self.assertIn(cause, report["findings"][0]["summary"])

    def test_a_saved_recording_gives_the_same_report_and_holds_no_secret(self):
        live = self.report("run", "--save", "saved", "--", "sh", "-c", f"{PROGRAM} 30 exit", "--token=hunter2")
        saved = self.report("analyze", "saved")
        self.assertEqual((saved["findings"], saved["metrics"]), (live["findings"], live["metrics"]))
        self.assertEqual(saved["source"]["command"][-1], "--token=***")

    def test_the_command_keeps_its_input_and_output_and_nothing_is_left(self):
        (self.folder / "tmp").mkdir()
        output, _ = self.gpudiag("run", "--", "cat", stdin=b"hello\n", GPUDIAG_TMPDIR=str(self.folder / "tmp"))
        self.assertTrue(output.startswith("hello\n"))
        self.assertIn("hello\n", self.gpudiag("run", "--json", "-", "--", "cat", stdin=b"hello\n")[1])
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])
        self.refuses("cannot run nonesuch", "run", "--", "nonesuch")

    def test_gpu_unused_is_not_said_of_work_that_runs_elsewhere(self):
        self.assertEqual(ids(self.report("usage", "--", "true")), ["gpu-unused"])
        docker = self.write("docker", "#!/bin/sh\n")
        docker.chmod(0o755)
        self.assertEqual(ids(self.report("usage", "--", docker)), ["capture-incomplete"])
