"""Several loops on one GPU, energy and monitors."""

import os
import re
import subprocess
import threading
import time
import unittest

from doubles import WithDoubles
from harness import TESTS, Case, ids, native_only, needs_tracer, warnings

RECORDINGS = TESTS / "recordings" / "robots"


def finding(report, name):
    return next(one for one in report["findings"] if one["id"] == name)


class Recorded(Case):
    def recorded(self, name, *options, **more):
        return self.report("analyze", RECORDINGS / f"{name}.gpudiag", *options, **more)

    def test_streams_that_share_a_buffer_are_told_before_any_fix_that_removes_waits(self):
        for mode in ("shared", "pinned", "advised"):
            report = self.recorded(f"engine.{mode}")
            self.assertEqual(warnings(report)[0], "shared-buffer", mode)
            self.assertEqual(report["findings"][0]["evidence"]["hidden_by_pageable_copies"], mode == "shared")
            self.assertRegex(report["findings"][1]["fix"], "^First mend shared-buffer")
        for mode in ("own", "graph"):
            self.assertNotIn("shared-buffer", ids(self.recorded(f"engine.{mode}")), mode)

    def test_a_controller_gets_a_priority_and_keeps_its_sync(self):
        slow, fixed = self.recorded("priority"), self.recorded("priority.fixed")
        self.assertEqual((warnings(slow), warnings(fixed)), (["stream-priority"], []))
        self.assertLess(fixed["metrics"]["replay_error"], 0.05)
        self.assertEqual([row["loop"] for row in slow["latencies"]], ["control", "work"])
        predicted = slow["findings"][0]["saving_of_s"] - slow["findings"][0]["saving_s"]
        (measured,) = (row["latency_s"] for row in fixed["latencies"] if row["loop"] == "control")
        self.assertTrue(0.5 <= predicted / measured <= 2, (predicted, measured))

    def test_each_loop_has_its_own_deadline(self):
        gate = ("--require", "deadline_misses==0")
        for name, options, status in (
            ("priority", ("--loop", "control", "--deadline", "2ms"), 1),
            ("priority.fixed", ("--loop", "control", "--deadline", "2ms"), 0),
            ("priority.fixed", ("--deadline", "control=2ms", "--deadline", "work=50ms"), 0),
            ("priority.fixed", ("--deadline", "control=2ms", "--deadline", "work=2ms"), 1),
        ):
            with self.subTest(name, options=options):
                self.recorded(name, *options, *gate, status=status)
        self.refuses("steering", "analyze", RECORDINGS / "priority.gpudiag", "--deadline", "steering=1ms")

    def test_a_wait_that_spins_and_one_that_sleeps(self):
        self.assertIn("BlockingSync", finding(self.recorded("spin"), "spin-wait")["fix"])
        self.assertNotIn("spin-wait", ids(self.recorded("spin.fixed")))

    def test_copies_and_kernels_in_turn_get_the_gain_of_chunks(self):
        found = finding(self.recorded("in_turn"), "single-stream")
        # Untraced, chunks on streams took 77.4 ms for 149.7 ms.
        self.assertAlmostEqual(found["saving_s"] / found["saving_of_s"], 0.48, delta=0.15)

    def test_a_run_that_is_too_short_for_the_sensor_has_no_energy(self):
        report = self.report("usage", RECORDINGS / "spin.gpudiag")
        self.assertNotIn("energy_j", report["metrics"])
        self.assertRegex(" ".join(report["notes"]), "(?i)energy")


class Tegrastats(Case):
    def joules(self, rails, seconds=10):
        line = "01-02-2026 10:00:{:02} RAM 1697/7620MB (lfb 42x4MB) CPU [3%@960,0%@960] GR3D_FREQ 80% gpu@40.9C {}\n"
        return self.analyze("".join(line.format(at, rails) for at in range(seconds + 1)))["metrics"].get("energy_j")

    def test_the_input_rail_holds_the_others_and_a_module_without_one_is_their_sum(self):
        self.assertAlmostEqual(
            self.joules("VDD_IN 4361mW/4000mW VDD_CPU_GPU_CV 483mW/483mW VDD_SOC 1373mW/1373mW"), 43.61, places=3
        )
        rails = "VDD_GPU_SOC 2797mW/2797mW VDD_CPU_CV 799mW/799mW VIN_SYS_5V0 3215mW/3215mW VDDQ_VDD2_1V8AO 500mW/500mW"
        self.assertAlmostEqual(self.joules(rails), 68.11, places=3)

    def test_a_short_log_or_one_rail_of_several_gives_none(self):
        self.assertIsNone(self.joules("VDD_IN 4361mW/4361mW", seconds=3))
        self.assertIsNone(self.joules("VDD_GPU_SOC 2797mW/2797mW"))


@needs_tracer
@native_only
class Live(WithDoubles):
    def watts_on_a_board(self, files):
        self.write("root/etc/nv_tegra_release", "# R36 (release), REVISION: 4.0, GCID: 1, BOARD: generic")
        for name, content in files.items():
            self.write(f"root/sys/{name}", f"{content}\n")
        report = self.report("run", "--", *self.script("for _ in range(150):\n    step(20000)"))
        step_watts = report["metrics"]["step_energy_j"] / report["metrics"]["step_s"]
        self.assertAlmostEqual(step_watts / report["energy"][0]["watts"], 1, delta=0.1)
        return report["energy"][0]["watts"]

    def test_an_orins_rails_are_millivolts_and_milliamperes(self):
        files = {"class/hwmon/hwmon0/name": "pwmfan", "class/hwmon/hwmon1/name": "ina3221"}
        for number, rail in enumerate(
            (("VDD_IN", 5080, 968), ("VDD_CPU_GPU_CV", 5072, 120), ("VDD_SOC", 5072, 280)), 1
        ):
            names = (f"in{number}_label", f"in{number}_input", f"curr{number}_input")
            files.update({f"class/hwmon/hwmon1/{name}": value for name, value in zip(names, rail)})
        self.assertAlmostEqual(self.watts_on_a_board(files), 5.080 * 0.968, delta=0.1)

    def test_a_nanos_rails_are_milliwatts(self):
        files = {}
        for number, (rail, power) in enumerate((("POM_5V_IN", 3120), ("POM_5V_GPU", 900), ("POM_5V_CPU", 700))):
            files[f"bus/iio/devices/iio:device0/rail_name_{number}"] = rail
            files[f"bus/iio/devices/iio:device0/in_power{number}_input"] = power
        self.assertAlmostEqual(self.watts_on_a_board(files), 3.12, delta=0.1)

    def test_under_keep_the_metrics_are_renewed_and_never_seen_half_written(self):
        path, seen, done = self.folder / "gpu.prom", set(), threading.Event()

        def watch():
            while not done.is_set():
                seen.update([path.read_text()] if path.exists() else [])
                if len(seen) >= 2:
                    self.write("enough", "")
                time.sleep(0.01)

        watcher = threading.Thread(target=watch)
        watcher.start()
        self.addCleanup(watcher.join)
        self.addCleanup(done.set)
        command = self.script("while not os.path.exists('enough'):\n    step()")
        self.gpudiag("run", "--keep", "5", "--timeout", "60", "--prometheus", path, "--", *command)
        self.assertGreaterEqual(len(seen), 2)
        for text in list(seen):
            self.assertRegex(text, r"(?s)^# HELP gpudiag_capture_complete.*\n$")
        self.assertRegex(path.read_text(), r"\ngpudiag_step_seconds 0\.00")


class Prometheus(Case):
    def metrics(self):
        options = ("--prometheus", "-", "--require", 'kernel[a"b\\c]<1s')
        return self.gpudiag("analyze", RECORDINGS / "priority.gpudiag", *options, status=1)[0]

    def test_it_holds_the_metrics_the_ledger_the_findings_and_the_gates(self):
        values = dict(re.findall(r"^(gpudiag_.*) (\S+)$", self.metrics(), re.M))
        self.assertEqual(values["gpudiag_steps"], "100")
        self.assertGreater(float(values['gpudiag_ledger_share{phase="control",part="kernels"}']), 0.9)
        self.assertEqual(
            [value for key, value in values.items() if key.startswith('gpudiag_findings{id="stream-priority"')], ["1"]
        )
        self.assertEqual(values[r'gpudiag_gate_passed{gate="--require kernel[a\"b\\c]<1s"}'], "0")

    @unittest.skipUnless("GPUDIAG_TEST_PROMTOOL" in os.environ, "GPUDIAG_TEST_PROMTOOL is not set")
    def test_promtool_accepts_it(self):
        command = [os.environ["GPUDIAG_TEST_PROMTOOL"], "check", "metrics"]
        done = subprocess.run(command, input=self.metrics(), capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))
