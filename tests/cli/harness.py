"""Runs the built gpudiag as a user would, in a folder and with a home of its own."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import jsonschema

TESTS = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUDIAG_BUILD", TESTS.parent / "build"))
DOUBLES = BUILD / "tests" / "doubles"
# Under qemu there is no ptrace, no adoption of orphans and no second user, and Python cannot load the doubles.
EMULATED = "GPUDIAG_TEST_EMULATED" in os.environ
native_only = unittest.skipIf(EMULATED, "it cannot run under qemu")
needs_tracer = unittest.skipUnless((DOUBLES / "double_program").exists(), "built without CUPTI's headers")


SCHEMA = json.loads((TESTS.parent / "docs" / "report.schema.json").read_text())


def validate(report):
    # A validator is not safe to share between threads.
    jsonschema.Draft7Validator(SCHEMA).validate(report)
    return report


def ids(report):
    return [finding["id"] for finding in report["findings"]]


def warnings(report):
    return [finding["id"] for finding in report["findings"] if finding["severity"] != "info"]


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError(condition)


def log(name):
    return (TESTS / "logs" / name).read_text()


class Case(unittest.TestCase):
    time_limit = 120

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "CUDA_", "SUDO_"))}
        self.environment = dict(kept, HOME=scratch.name, GPUDIAG_SYSROOT=str(self.folder / "root"))

    def gpudiag(self, *arguments, status=0, stdin=b"", prefix=(), **variables):
        if EMULATED and "--" in arguments and arguments[0] in ("try", "bisect", "warmup"):
            arguments = (arguments[0], "--in-place", *arguments[1:])
        done = subprocess.run(
            [*prefix, BUILD / "gpudiag", *arguments],
            start_new_session=True,
            input=stdin,
            capture_output=True,
            cwd=self.folder,
            env=dict(self.environment, **variables),
            timeout=self.time_limit,
        )
        allowed = (0, 4) if status is None else status if isinstance(status, range) else (status,)
        self.assertIn(done.returncode, allowed, done.stderr.decode(errors="replace"))
        return done.stdout.decode(), done.stderr.decode()

    def report(self, subcommand, *arguments, **options):
        return validate(json.loads(self.gpudiag(subcommand, "--json", "-", *arguments, **options)[0]))

    def analyze(self, content, *arguments):
        return self.report(
            "analyze", "-", *arguments, stdin=content if isinstance(content, bytes) else content.encode()
        )

    def refuses(self, pattern, *arguments, **options):
        self.assertRegex(self.gpudiag(*arguments, status=2, **options)[1], pattern)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def journal(self, name="journal"):
        """A named pipe in the folder, to which a rerun can add lines. Gives a function that reads all so far."""
        os.mkfifo(self.folder / name)
        (self.folder / name).chmod(0o666)
        pipe, lines = os.open(self.folder / name, os.O_RDWR | os.O_NONBLOCK), []
        self.addCleanup(os.close, pipe)

        def read():
            with contextlib.suppress(BlockingIOError):
                lines.extend(os.read(pipe, 1 << 16).decode().splitlines())
            return lines

        return read
