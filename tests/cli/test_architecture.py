"""Data flows one way, so each folder may include only those that come before it."""

import re
import unittest

from harness import TESTS

MAY_USE = {
    "model": set(),
    "support": set(),
    "system": set(),
    "record": {"system"},
    "tracer": {"system", "record"},
    "probe": {"system"},
    "import": {"system", "record"},
    "bisect": {"system", "record", "import"},
    "replay": set(),
    "rules": {"replay"},
    "report": set(),
}
TOUCHES_THE_MACHINE = r"#include (<unistd.h>|<fstream>|<filesystem>|\"gpudiag/support/(files|clock|log).hpp\")"


def sources(folder):
    return [path for top in ("src", "include/gpudiag") for path in (TESTS.parent / top / folder).rglob("*.?pp")]


class Architecture(unittest.TestCase):
    def test_no_folder_includes_a_later_one(self):
        self.assertEqual({path.name for path in (TESTS.parent / "src").iterdir() if path.is_dir()}, set(MAY_USE))
        for folder, allowed in MAY_USE.items():
            for path in sources(folder):
                used = set(re.findall(r'#include "gpudiag/(\w+)/', path.read_text()))
                self.assertLessEqual(used, allowed | {folder, "model", "support"}, path)

    def test_what_follows_the_evidence_reads_nothing_of_this_machine(self):
        for folder in ("model", "replay", "rules", "report"):
            for path in sources(folder):
                self.assertIsNone(re.search(TOUCHES_THE_MACHINE, path.read_text()), path)
