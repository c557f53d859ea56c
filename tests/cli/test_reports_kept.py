"""A run may have taken hours, so nothing that happens around it may cost its report."""

import json
import os
import signal
import subprocess
import time

from harness import BUILD, DOUBLES, TESTS, Case, ids, native_only, needs_tracer, wait_for

PROGRAM = str(DOUBLES / "double_program")
RECORDING = TESTS / "recordings" / "host_sync.slow.gpudiag"


@needs_tracer
class Signals(Case):
    def start(self, question, script, *options):
        for name in ("ready", "report.json"):
            (self.folder / name).unlink(missing_ok=True)
        command = [BUILD / "gpudiag", question, "--json", "report.json", *options, "--", "sh", "-c", script]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        run = subprocess.Popen(command, cwd=self.folder, env=self.environment, start_new_session=True, **quiet)
        wait_for((self.folder / "ready").exists)
        return run

    def finish(self, run):
        return run.wait(60), json.loads((self.folder / "report.json").read_text())

    def test_no_number_of_signals_loses_the_report(self):
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            run = self.start("run", f"{PROGRAM} 1 flood; touch ready; exec sleep 60")
            while run.poll() is None:
                run.send_signal(number)
                time.sleep(0.001)
            status, report = self.finish(run)
            self.assertEqual((status, report["source"]["signal"]), (0 if number == signal.SIGINT else 4, number))
            self.assertEqual(report["metrics"]["kernels"], 100_001)

    def test_a_batch_systems_signals_reach_the_command(self):
        for name in ("USR1", "USR2"):
            run = self.start("run", f"trap 'exit 0' {name}; touch ready; while :; do sleep 0.01; done")
            run.send_signal(getattr(signal, f"SIG{name}"))
            self.assertEqual(self.finish(run)[0], 0)

    def test_a_series_of_runs_stops_and_reports(self):
        for question in ("warmup", "bisect"):
            script = f"echo >> {question}; test $(wc -l < {question}) = 1 || {{ touch ready; exec sleep 60; }}"
            run = self.start(question, script, "--runs", "5", "--in-place")
            run.terminate()
            self.assertEqual(self.finish(run)[1]["question"], question)
            self.assertEqual((self.folder / question).read_text(), "\n\n")

    def test_ctrl_c_excuses_only_the_end_that_it_causes(self):
        answers = {"-": 0, "'exit 0'": 0, "'exit 130'": 0, "'exit 1'": 0, "'exit 7'": 4, "'kill -SEGV $$'": 4}
        for answer, wanted in answers.items():
            script = f"{PROGRAM} 3 exit; trap {answer} INT; touch ready; while :; do sleep 0.01; done"
            run = self.start("run", script, "--fail-on", "error", "--save", "saved")
            os.killpg(run.pid, signal.SIGINT)
            status, report = self.finish(run)
            self.assertEqual((status, "command-failed" in ids(report)), (wanted, wanted == 4), answer)
            self.assertEqual(report["source"].get("interrupted", False), wanted == 0)
            self.assertEqual(any("Ctrl-C" in note for note in report["notes"]), wanted == 0)
            self.assertEqual(ids(self.report("analyze", "saved")), ids(report))

    @native_only
    def test_the_command_gets_the_signals_as_gpudiag_did(self):
        command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
        plain = subprocess.run(["nohup", *command], capture_output=True, text=True).stdout
        self.assertTrue(self.gpudiag("run", "--", *command, prefix=["nohup"])[0].startswith(plain))


class Outputs(Case):
    def into_a_closed_pipe(self, *arguments):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as pipe:
            command = [BUILD / "gpudiag", *arguments]
            return subprocess.run(command, cwd=self.folder, env=self.environment, stdout=pipe, stderr=pipe).returncode

    def test_a_reader_that_leaves_costs_no_file(self):
        self.assertEqual(self.into_a_closed_pipe("analyze", "--json", "-", "--html", "page", RECORDING), 0)
        self.assertIn("host-sync", (self.folder / "page").read_text())
        self.assertEqual(self.into_a_closed_pipe("analyze", "--fail-on", "warning", RECORDING), 1)

    @needs_tracer
    def test_nor_of_a_live_run(self):
        self.assertEqual(
            self.into_a_closed_pipe("run", "--save", "saved", "--json", "report", "--", PROGRAM, "3", "exit"), 0
        )
        self.assertEqual(json.loads((self.folder / "report").read_text())["metrics"]["kernels"], 3)

    @needs_tracer
    def test_a_live_run_past_the_limit_reports_on_what_fits(self):
        script = f"{PROGRAM} 100 exit & {PROGRAM} 100 exit; wait"
        report = self.report("run", "--max-events", "300", "--save", "saved", "--", "sh", "-c", script)
        self.assertFalse(report["capture"]["complete"])
        self.assertAlmostEqual(report["metrics"]["kernels"], 99, delta=3)
        self.assertIn("--max-events", next(f["fix"] for f in report["findings"] if f["id"] == "capture-incomplete"))
        self.assertEqual(self.report("analyze", "saved")["metrics"]["kernels"], 200)
        self.refuses("more than 300 events", "analyze", "--max-events", "300", "saved")

    @needs_tracer
    def test_no_secret_reaches_a_report_or_a_recording(self):
        script = 'echo "bad login $1" >&2; exit 1; curl -u me:tiger'
        for question in ("run", "bisect"):
            arguments = ["--no-redact", "--save", "saved", "--", "sh", "-c", script, "--db-pw", "zebra"]
            texts = [*self.gpudiag(question, "--json", "-", *arguments, status=None)[:1]]
            texts.append(self.gpudiag("analyze", "--no-redact", "--json", "-", "saved")[0])
            for text in texts:
                self.assertNotRegex(text, "tiger|zebra")
                self.assertIn("--db-pw", text)
