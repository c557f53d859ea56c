"""`run` does not disturb the program, and loses neither its files nor the recording."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from doubles import PROGRAM, WithDoubles
from harness import BUILD, Case, ids, native_only, needs_tracer

# The pipe gets a byte for each signal, however soon another follows.
COUNTS_SIGNALS = """import os, select, signal, sys
if len(sys.argv) > 2: os.setpgid(0, 0)
got, note = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(note)
signal.signal(int(sys.argv[1]), lambda *_: None)
print("ready", flush=True)
select.select([got], [], [])
import time; time.sleep(0.4)
print(len(os.read(got, 100)), flush=True)
"""


@native_only
@needs_tracer
class Signals(WithDoubles):
    def start(self, *arguments):
        pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        command = [BUILD / "gpudiag", "run", *arguments]
        run = subprocess.Popen(command, cwd=self.folder, env=self.environment, start_new_session=True, **pipes)
        self.assertEqual(run.stdout.readline(), "ready\n")
        return run

    def arrivals(self, number, *senders, more=()):
        run = self.start("--", sys.executable, "-S", "-c", COUNTS_SIGNALS, str(int(number)), *more)
        for send in senders:
            send(run.pid, number)
        return int(run.communicate()[0].split()[0])

    def test_a_signal_to_the_group_arrives_once(self):
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1] * 50
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(lambda number: self.arrivals(number, os.killpg), numbers)), [1] * 200)

    def test_so_does_one_that_is_sent_in_any_other_way(self):
        self.assertEqual(self.arrivals(signal.SIGTERM, os.kill), 1)
        self.assertEqual(self.arrivals(signal.SIGTERM, os.kill, os.killpg), 1)  # As `timeout` does.
        self.assertEqual(self.arrivals(signal.SIGTERM, os.killpg, more=["in a group of its own"]), 1)

    def interrupt_twice(self, code):
        run = self.start("--json", "out", "--", *self.script("import signal, threading\nstep()\n" + code))
        time.sleep(2)
        os.killpg(run.pid, signal.SIGINT)
        said = next(line for line in run.stderr if "Ctrl-" in line)
        os.killpg(run.pid, signal.SIGINT)
        (self.folder / "pressed").touch()
        run.communicate(timeout=60)
        return said, json.loads((self.folder / "out").read_text())

    def test_a_second_ctrl_c_spares_a_program_that_saves_quietly(self):
        save = """def save(*_):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while not os.path.exists("pressed"): pause(0.5)
    pause(1.5); open("saved", "w").close(); sys.exit()
signal.signal(signal.SIGINT, save); print("ready", flush=True)
"""
        for pause in ("time.sleep", "threading.Event().wait"):
            for work in ("while True: step()", "pause(60)"):
                said, _ = self.interrupt_twice(f"pause = {pause}\n{save}{work}")
                self.assertIn("waiting for the command to end", said)
                for name in ("saved", "pressed"):
                    (self.folder / name).unlink()

    def test_it_ends_one_that_was_stuck_before_the_first(self):
        deaf = "signal.signal(signal.SIGINT, signal.SIG_IGN); print('ready', flush=True)\n"
        for wait in ("step(-1)", "threading.Event().wait()"):
            said, report = self.interrupt_twice(deaf + wait)
            self.assertIn("Another one ends it", said)
            self.assertIn("hang", ids(report))


@needs_tracer
class Files(Case):
    def kernels_in(self, name):
        return self.report("analyze", name)["metrics"]["kernels"]

    def test_a_job_may_empty_its_temporary_folder(self):
        (self.folder / "tmp").mkdir()
        script = f'test -z "$(ls -A $TMPDIR)" && {PROGRAM} 3 exit && rm -r $TMPDIR && {PROGRAM} 4 exit'
        report = self.report("run", "--", "sh", "-c", script, TMPDIR=str(self.folder / "tmp"))
        self.assertEqual((report["metrics"]["kernels"], report["capture"]["complete"]), (7, True))

    def test_a_recording_that_cannot_be_saved_is_kept_elsewhere(self):
        (self.folder / "out").mkdir()
        script = f"{PROGRAM} 3 exit; rmdir out"
        said = self.gpudiag("run", "--save", "out/run", "--", "sh", "-c", script, status=2)[1]
        (kept,) = self.folder.glob(".local/state/gpudiag/*.gpudiag")
        self.assertIn(f"recording saved in {kept}", said)
        self.assertEqual(self.kernels_in(kept), 3)

    def test_runs_with_one_name_for_their_recordings_keep_them_all(self):
        for name, variable in (("ranks", "RANK"), ("twins", "NO_RANK")):
            (self.folder / name).mkdir()

            def run(n):
                script = f"touch {name}{n}; until test -e {name}0 -a -e {name}1 -a -e {name}2; do sleep 0.01; done; "
                options = ["--save", f"{name}/run.gpudiag", "--json", f"{name}/run.json"]
                self.gpudiag("run", *options, "--", "sh", "-c", f"{script}{PROGRAM} {n + 1} exit", **{variable: str(n)})

            with ThreadPoolExecutor(3) as pool:
                list(pool.map(run, range(3)))
            for kind in ("gpudiag", "json"):
                self.assertEqual(sorted(map(self.kernels_in, self.folder.glob(f"{name}/*.{kind}"))), [1, 2, 3])
        self.assertEqual(self.kernels_in("ranks/run.rank2.gpudiag"), 3)

    def test_a_run_that_fails_at_once_does_not_replace_a_good_recording(self):
        self.gpudiag("run", "--save", "run.gpudiag", "--", PROGRAM, "8", "exit")
        self.assertIn("run.failed.gpudiag", self.gpudiag("run", "--save", "run.gpudiag", "--", "false", status=4)[1])
        self.assertEqual(self.kernels_in("run.gpudiag"), 8)
        self.assertEqual(ids(self.report("analyze", "run.failed.gpudiag"))[0], "command-failed")
        self.gpudiag("run", "--save", "run.gpudiag", "--", "sh", "-c", f"{PROGRAM} 7 exit; false", status=4)
        self.assertEqual(self.kernels_in("run.gpudiag"), 7)

    def test_what_the_program_wrote_under_an_outputs_name_stays(self):
        for option in ("--json", "--html", "--save"):
            script = f"{PROGRAM} 3 exit; echo mine > results{option}"
            said = self.gpudiag("run", f"{option}=results{option}", "--", "sh", "-c", script, status=range(3))[1]
            self.assertEqual((self.folder / f"results{option}").read_text(), "mine\n")
            self.assertIn(f"gpudiag's is results{option}.gpudiag", said)
        self.assertEqual(self.kernels_in("results--json.gpudiag"), 3)

    def test_a_replaced_file_keeps_its_mode(self):
        for mode in (0o600, 0o664):
            for name in ("report", "recording"):
                self.write(name, "").chmod(mode)
            self.gpudiag("run", "--json", "report", "--save", "recording", "--", "true")
            self.assertEqual({(self.folder / name).stat().st_mode & 0o777 for name in ("report", "recording")}, {mode})


@needs_tracer
class Profilers(Case):
    def test_one_that_the_tracer_shuts_out_is_reported(self):
        refusal = "E0101 08:10:03.9 14 cupti_error_manager.cc:326] cuptiSubscribe: error 39: "
        refusal += "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
        for line, conflict in ((refusal, True), ("profiling", False)):
            report = self.report("run", "--", "sh", "-c", f"{PROGRAM} 3 exit; echo '{line}' >&2")
            self.assertEqual("profiler-conflict" in ids(report), conflict)


@needs_tracer
class Secrets(Case):
    def everything_of(self, code, **variables):
        job = self.write("job.py", f"import os, sys\ndef say(text): print(text, file=sys.stderr)\n{code}")
        options = ["--no-redact", "--save", "saved", "--html", "page", "--markdown", "post", "--json", "report"]
        self.gpudiag("run", *options, "--", sys.executable, job, status=4, **variables)
        again = self.gpudiag("analyze", "--no-redact", "--json", "-", "saved")[0]
        bisected = self.gpudiag("bisect", "--no-redact", "--runs=1", "--", sys.executable, job, status=4, **variables)
        return again + bisected[0] + "".join((self.folder / name).read_text() for name in ("page", "post", "report"))

    def test_only_the_lines_that_say_how_it_failed_are_kept(self):
        code = """say("connecting as admin / tigerlily")
def connect():
    phrase = "tigerlily"; raise ValueError("no such table")
connect()"""
        self.assertNotIn("tigerlily", self.everything_of(code))
        report = json.loads((self.folder / "report").read_text())
        self.assertEqual(len(report["source"]["error_lines"]), 4)
        self.assertEqual(report["findings"][0]["evidence"]["error"], "ValueError: no such table")
        self.assertEqual(report["findings"][0]["sites"][0]["line"], 5)

    def test_a_secret_variable_that_is_printed_is_masked(self):
        code = "raise ValueError(f\"rejected {os.environ['DB_PASSWORD']} and {os.environ['DB'].split(':')[2][:9]}\")"
        shown = self.everything_of(code, DB_PASSWORD="/tigerlily", DB="postgres://bob:snowdrops@db/runs")
        self.assertIn("rejected *** and ***", shown)
        self.assertNotRegex(shown, "tigerlily|snowdrops")

    def test_a_setting_in_an_error_is_no_secret(self):
        script = "echo 'error: run with NCCL_DEBUG=WARN, not NCCL_COMM_ID=10.1.2.3:80 or MINE=abc' >&2; false"
        lines = self.report("run", "--", "sh", "-c", script, status=4)["source"]["error_lines"]
        self.assertEqual(lines, ["error: run with NCCL_DEBUG=WARN, not NCCL_COMM_ID=*** or MINE=***"])
