"""--keep, --light, windows and snapshots, through the real tracer on the doubles."""

import json
import os
import signal
import subprocess
import time

from doubles import WithDoubles, line_of
from harness import BUILD, ids, native_only, needs_tracer, validate, wait_for

LOOP = """import gc, threading
heap = [[n] for n in range(1500000)]
gc.disable()
lock = threading.Lock()
def hold():
    lock.acquire()
    threading.Timer(0.6, lock.release).start()
began = time.monotonic()
steps = 0
while time.monotonic() < began + {seconds}:
    step(3000)
    steps += 1
    if steps == {at}:
        {once}  # cause
open("steps", "w").write(str(steps))"""
ENDLESS = "open('pid', 'w').write(str(os.getpid()))\nwhile not os.path.exists('stop'):\n    {}"


@needs_tracer
@native_only
class Flight(WithDoubles):
    def loop(self, *options, seconds=4, at=0, once="pass", **more):
        self.code = LOOP.format(seconds=seconds, at=at, once=once)
        return self.report("run", "--snapshot-dir", "shots", *options, "--", *self.script(self.code), **more)

    def snapshots(self):
        return [validate(json.loads(path.read_text())) for path in sorted(self.folder.glob("shots/*.json"))]

    def start(self, body, *options):
        command = [BUILD / "gpudiag", "run", "--snapshot-dir", "shots", *options, "--", *self.script(body[0], body[1])]
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
        (self.folder / "tmp").mkdir(exist_ok=True)
        environment = dict(self.environment, GPUDIAG_TMPDIR=str(self.folder / "tmp"))
        recorder = subprocess.Popen(command, cwd=self.folder, env=environment, start_new_session=True, **quiet)
        self.addCleanup(recorder.wait)
        self.addCleanup(self.write, "stop", "")
        wait_for(lambda: (self.folder / "pid").exists() and (self.folder / "pid").read_text())
        return recorder, int((self.folder / "pid").read_text())

    def assert_counts_the_steps(self, report):
        self.assertAlmostEqual(report["metrics"]["steps"] / int((self.folder / "steps").read_text()), 1, delta=0.1)

    def test_keep_drops_the_middle_but_times_every_step(self):
        report = self.loop(
            "--keep", "1", "--save", "kept", "--deadline", "200ms", seconds=7, at=600, once="time.sleep(0.4)"
        )
        self.assertTrue(report["capture"]["complete"])
        self.assert_counts_the_steps(report)
        self.assertLess(report["metrics"]["kernels"], 0.7 * report["metrics"]["steps"])
        self.assertGreater(report["metrics"]["step_max_s"], 0.4)
        self.assertGreaterEqual(report["metrics"]["deadline_misses"], 1)
        self.assertLess(sum(phase["length_s"] for phase in report["ledger"]), 2)
        self.assertEqual(self.report("analyze", "kept")["metrics"]["steps"], report["metrics"]["steps"])
        self.assertEqual(self.report("warmup", "kept")["ledger"][0]["name"], "start-up")

    def test_keep_holds_the_end_however_long_gpudiag_waits_after_it(self):
        # gpudiag waits for the tracer of this child, which cannot answer.
        code = """import signal, subprocess
if sys.argv[1:]:
    step()
    cuda.double_wait_for_flush()
    open("pid", "w").write(str(os.getpid()))
    os.kill(os.getpid(), signal.SIGSTOP)
    sys.exit()
subprocess.Popen([sys.executable, __file__, "child"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                 start_new_session=True)
for _ in range(1500): step(3000)"""
        self.addCleanup(lambda: os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL))
        report = self.report("run", "--keep", "1", "--", *self.script(code))
        self.assertEqual([phase["kind"] for phase in report["ledger"]].count("loop"), 1)
        self.assertLess(sum(phase["length_s"] for phase in report["ledger"]), 2)
        self.assertAlmostEqual(report["metrics"]["steps"], 1500, delta=40)

    def test_keep_follows_large_graphs_to_their_end(self):
        code = "for _ in range(150):\n    cuda.double_launch_graph(20000)\n    cuda.double_synchronize()"
        report = self.report("run", "--keep", "1", "--", *self.script(code))
        self.assertTrue(report["capture"]["complete"])
        self.assertAlmostEqual(report["metrics"]["steps"], 150, delta=3)
        self.assertLess(report["metrics"]["kernels"], 75 * 20000)
        self.assertAlmostEqual(report["metrics"]["kernel_s"] / report["metrics"]["kernels"], 1.8e-6)

    def test_a_stall_counts_though_it_outlasts_what_is_kept_or_looked_back_on_and_a_wait_for_a_request_does_not(self):
        code = """import socket, threading
def steps():
    for _ in range(400): step(3000)
for stall in (2, 33):
    steps()
    time.sleep(stall)
steps()
server = socket.socket(socket.AF_UNIX); server.bind('s'); server.listen()
threading.Timer(40, socket.socket(socket.AF_UNIX).connect, ['s']).start()
server.accept()
steps()"""
        report = self.report("run", "--keep=1", "--deadline=1500ms", "--snapshot-dir=shots", "--", *self.script(code))
        self.assertEqual(report["metrics"]["deadline_misses"], 2)
        self.assertAlmostEqual(report["metrics"]["step_max_s"], 33, delta=0.5)
        self.assertAlmostEqual(report["metrics"]["steps"], 1600, delta=40)
        self.assertLess(sum(phase["length_s"] for phase in report["ledger"]), 2)

    def test_a_deadline_under_keep_is_for_the_first_and_last_steps_too(self):
        for late, misses in ((1, 1), (299, 1), (300, 0)):
            code = f"for n in range(300):\n    n == {late} and time.sleep(1.5)\n    step(3000)"
            report = self.report("run", "--keep", "3", "--deadline", "1s", "--", *self.script(code))
            self.assertEqual(report["metrics"]["deadline_misses"], misses, late)

    def test_keep_says_when_the_seconds_that_it_kept_are_quiet(self):
        command = self.script("for _ in range(200): step()\ntime.sleep(6)")
        report = self.report("run", "--keep=1", "--require=step_s<1", "--require=gpu_busy<1", "--", *command, status=1)
        self.assertEqual([gate["passed"] for gate in report["gates"]], [True, False])
        self.assertRegex(report["verdict"], "^No GPU work began in the .* raise --keep")
        self.assertNotIn("ncu", " ".join(report["notes"]))

    def test_a_slow_step_gives_a_snapshot_that_names_its_cause(self):
        for cause, once in (("collection", "[gc.collect() for _ in range(8)]"), ("lock", "hold(); lock.acquire()")):
            self.loop("--snapshot-on", "step_s>250ms", at=200, once=once)
            (snapshot,) = self.snapshots()
            worst = max(snapshot["slow_steps"], key=lambda group: group["worst_s"])
            self.assertEqual((worst["cause"], worst["line"]), (cause, line_of("# cause", self.code)))
            self.assertRegex(snapshot["verdict"], "^A step took")
            self.assertTrue(snapshot["capture"]["complete"])
            (recording,) = self.folder.glob("shots/*.gpudiag")
            self.assertEqual(self.report("analyze", recording)["verdict"], snapshot["verdict"])
            [path.unlink() for path in self.folder.glob("shots/*")]

    def test_a_wait_for_a_request_is_no_slow_step(self):
        waits = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); "
        waits += "threading.Timer(1, socket.socket(socket.AF_UNIX).connect, ['s']).start(); s.accept()"
        self.loop("--snapshot-on", "step_s>700ms", at=200, once=waits)
        self.assertEqual(self.snapshots(), [])

    def test_snapshots_of_slow_steps_are_limited_in_rate(self):
        code = "for n in range(1200):\n    step(1000)\n    time.sleep(0.3 * (n % 200 == 199))"
        self.report("run", "--snapshot-dir", "shots", "--snapshot-on", "step_s>200ms", "--", *self.script(code))
        self.assertIn(len(self.snapshots()), (1, 2))

    def test_a_snapshot_on_request_by_either_id_and_before_any_kernel(self):
        for cuda in (True, False):
            recorder, program = self.start(
                (ENDLESS.format("step()" if cuda else "time.sleep(0.01)"), cuda), "--keep", "2"
            )
            time.sleep(1)
            for pid in (recorder.pid, program):
                report, recording = self.gpudiag("snapshot", str(pid))[0].split()
                with open(report) as saved:
                    self.assertEqual(validate(json.load(saved))["metrics"].get("kernels", 0) > 0, cuda)
                self.assertNotIn("command-failed", ids(self.report("analyze", recording)))
            self.assertIsNone(recorder.poll())
            self.write("stop", "")
            self.assertEqual(recorder.wait(), 0)
            [(self.folder / name).unlink() for name in ("stop", "pid")]
        self.refuses("does not run under", "snapshot", str(os.getpid()))

    def test_the_trace_ends_before_gpudiag_holds_the_threads_to_take_their_stacks(self):
        # A thread that is held comes back from this write early.
        code = """import signal, threading
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def wait():
    os.write(os.pipe()[1], bytes(MIB))
    allocate(GIB)
    open("held", "w")
allocate(MIB)
threading.Thread(target=wait).start()
while not os.path.exists("held"):
    step()"""
        report = self.report("run", "--timeout", "2", "--", *self.script(code), status=4)
        self.assertTrue((self.folder / "held").exists())
        self.assertLess(report["metrics"]["peak_memory_bytes"], 1 << 30)

    def test_gpudiags_own_messages_are_not_the_commands_error_lines(self):
        code = LOOP.format(seconds=4, at=200, once="time.sleep(0.5)") + "\nraise SystemExit('it broke')"
        options = ["--json", "report.json", "--snapshot-dir", "shots", "--snapshot-on", "step_s>250ms"]
        with open(self.folder / "log", "w") as log:
            command = [BUILD / "gpudiag", "run", *options, "--", *self.script(code)]
            subprocess.run(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        log = (self.folder / "log").read_text()
        self.assertLess(log.index("gpudiag: snapshot in"), log.index("it broke"))
        self.assertEqual(json.loads((self.folder / "report.json").read_text())["source"]["error_lines"], ["it broke"])

    def test_a_failure_gives_a_snapshot(self):
        self.loop("--keep", "5", at=100, once="allocate(20 * GIB)", status=4)
        self.assertEqual(ids(self.snapshots()[-1])[0], "out-of-memory")

    def test_a_hang_gives_a_snapshot_and_the_program_goes_on(self):
        self.loop("--keep", "30", seconds=1, at=100, once="threading.Event().wait(12.5)")
        self.assertEqual([ids(snapshot)[0] for snapshot in self.snapshots()], ["hang"])

    def test_light_times_every_step_and_records_few(self):
        once = "exec('while cuda.double_costly_kinds(): step(3000); steps += 1'); time.sleep(0.4)"
        report = self.loop("--light", seconds=8, at=1000, once=once)
        self.assertTrue(report["capture"]["complete"])
        self.assert_counts_the_steps(report)
        self.assertLess(report["metrics"]["kernels"], 0.6 * report["metrics"]["steps"])
        self.assertGreater(report["metrics"]["step_max_s"], 0.4)
        self.assertIn("not_recorded", [group["cause"] for group in report["slow_steps"]])
        self.assertIn("--light", " ".join(report["notes"]))

    def test_light_leaves_nothing_costly_on_and_later_bursts_have_their_calls(self):
        code = """seen, began = [], time.monotonic()
while time.monotonic() < began + 20 and seen[-3:] != [0, 4, 0]:
    step(3000)
    time.sleep(0.002)
    if (kinds := cuda.double_costly_kinds()) in (0, 4, 5) and seen[-1:] != [kinds]:
        seen.append(kinds)
        time.sleep(0.4 if seen == [4, 0] else 0)
open("seen", "w").write(str(seen))"""
        report = self.report("run", "--light", "--", *self.script(code))
        self.assertEqual((self.folder / "seen").read_text(), "[4, 0, 4, 0]")
        self.assertIn("host-sync", ids(report))

    def light(self, ending, *options, **more):
        """A loop that goes on until it is only timed, and then this."""
        code = "while cuda.double_costly_kinds():\n    step(3000)\n    time.sleep(0.002)\n"
        code += f"for _ in range(50):\n    step(3000)\n    time.sleep(0.002)\n{ending}"
        return self.report("run", "--light", *options, "--", *self.script(code), **more)

    def test_light_reports_on_the_loop_and_not_on_a_quiet_exit(self):
        for ending in ("time.sleep(1)", "time.sleep(0.6); step(10); time.sleep(0.6)"):
            self.assertIn("host-sync", ids(self.light(ending)))

    def test_light_reports_on_other_work_that_follows_the_loop(self):
        report = self.light("for _ in range(1000):\n    cuda.double_launch(10)\n    time.sleep(0.001)")
        self.assertEqual(ids(report)[:1], ["host-bound"])

    def test_light_names_a_failure_that_comes_in_a_later_part_than_the_loop(self):
        hangs = "import threading; threading.Event().wait()"
        for ending, cause in (("time.sleep(0.6); allocate(20 * GIB)", "out-of-memory"), (hangs, "hang")):
            self.assertEqual(ids(self.light(ending, "--hang-after", "2", status=4))[0], cause)

    def test_light_times_steps_of_any_length_by_the_marks_that_declare_them(self):
        code = """import ctypes, random
mark = ctypes.CDLL(os.environ["GPUDIAG_TRACER"]).gpudiag_mark
mark.argtypes = [ctypes.c_int64, ctypes.c_int, ctypes.c_char_p] + [ctypes.c_int] * 4
random.seed(0)
until, steps, only_timed = time.monotonic() + 20, 0, 0
while time.monotonic() < until and only_timed < 200:
    began = time.monotonic_ns()
    for _ in range(random.randrange(5, 15)):
        cuda.double_launch(50)
    mark(began, {kind}, b"Net", 1, 0, 0, 0)
    time.sleep(0.004)
    steps += 1
    only_timed += cuda.double_costly_kinds() == 0
open("steps", "w").write(str(steps))"""
        for optimizer_or_model in (1, 2):
            report = self.report("run", "--light", "--", *self.script(code.format(kind=optimizer_or_model)))
            self.assert_counts_the_steps(report)
            self.assertIn("--light", " ".join(report["notes"]))
            self.assertLess(report["metrics"]["kernels"], 10 * (report["metrics"]["steps"] - 150))

    def test_light_does_not_take_the_layers_of_the_first_step_for_the_loop(self):
        code = """def layers():
    for _ in range(30):
        cuda.double_launch(50)
        time.sleep(0.0002)
layers()
time.sleep(1.5)
began, steps = time.monotonic(), 0
while time.monotonic() < began + 5:
    layers()
    cuda.double_synchronize()
    steps += 1
open("steps", "w").write(str(steps))"""
        report = self.report("run", "--light", "--", *self.script(code))
        self.assertIn("--light", " ".join(report["notes"]))
        self.assert_counts_the_steps(report)
        slow = sum(group["count"] for group in report.get("slow_steps", []))
        self.assertLess(slow, report["metrics"]["steps"] / 4)

    def test_sigkill_at_any_moment_leaves_a_readable_recording(self):
        for after in (0.3, 1.7, 3.1):
            recorder, _ = self.start((ENDLESS.format("step(500)"), True), "--keep", "1")
            time.sleep(after)
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.wait()
            (left,) = (path for path in (self.folder / "tmp").iterdir() if list(path.glob("*.gpudiag")))
            self.assertGreater(self.report("analyze", left)["metrics"]["kernels"], 0)
            left.rename(self.folder / f"left.{after}")
            (self.folder / "pid").unlink()

    def test_a_window_may_open_or_close_while_cuda_is_set_up(self):
        loop = "for _ in range(100): step()\nopen('done', 'w')"
        for slow, variables in (("", {"DOUBLE_INIT_MS": "1500"}), ("cuda.double_make_context(1500)", {})):
            command = self.script(f"{slow}\n{loop}")
            report = self.report("run", "--delay", "0.8", "--", *command, **variables)
            self.assertGreater(report["metrics"]["steps"], 50)
            (self.folder / "done").unlink()
            self.gpudiag("run", "--duration", "0.8", "--", *command, **variables)
            wait_for((self.folder / "done").exists)
            (self.folder / "done").unlink()

    def test_a_cupti_that_can_deadlock_is_never_switched_off(self):
        report = self.loop("--light", "--timeout", "60", seconds=3, DOUBLE_DEADLOCKS="1")
        self.assert_counts_the_steps(report)
        self.assertIn("can deadlock", " ".join(report["notes"]))
        command = self.script("for _ in range(600): step()\nopen('done', 'w')")
        self.gpudiag("run", "--duration", "0.5", "--", *command, DOUBLE_DEADLOCKS="1")
        wait_for((self.folder / "done").exists)

    def test_launches_that_share_an_id_are_an_incomplete_capture(self):
        loop = "for _ in range(30): step()"
        for mute, complete in (("", True), ("cuda.cuptiActivityEnableRuntimeApi(5, 0)", False)):
            report = self.report("run", "--duration", "60", "--", *self.script(f"{mute}\n{loop}"))
            self.assertEqual(report["capture"]["complete"], complete)
        self.assertIn("30 launches of process", report["findings"][0]["summary"])

    def test_bad_options(self):
        self.refuses("such as 'step_s>100ms'", "run", "--snapshot-on", "kernels>3", "--", "true")
        self.refuses("such as 33ms", "run", "--deadline", "soon", "--", "true")
        self.refuses("no --delay", "run", "--keep", "5", "--delay", "1", "--", "true")
        self.refuses("not a folder", "run", "--snapshot-dir", self.write("file", ""), "--", "true")
