"""Makes large inputs by repeating real ones."""

import gzip
import json
import re
import sqlite3
from pathlib import Path


def contents(path: Path) -> bytes:
    data = path.read_bytes()
    return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data


def repeat_trace(seed: Path, output: Path, size: int) -> None:
    """The text keeps the profiler's own layout. Only the times and the correlation ids move on."""
    text = contents(seed).decode(errors="replace")
    events = [event for event in json.loads(text)["traceEvents"] if event.get("ph") == "X"]
    period = round(max(event["ts"] + event["dur"] for event in events) - min(event["ts"] for event in events)) + 50
    ids = max(event.get("args", {}).get("correlation", 0) for event in events) + 1
    start = text.index("[", text.index('"traceEvents"')) + 1
    end = json.JSONDecoder().raw_decode(text, start - 1)[1] - 1
    parts = re.split(r'("ts": ?|"correlation": ?)(\d+)', text[start:end])
    numbers = [(int(parts[i + 1]), period if parts[i].startswith('"ts"') else ids) for i in range(1, len(parts), 3)]
    with output.open("w") as file:
        file.write(text[:start])
        for copy in range(size // (end - start) + 1):
            parts[2::3] = [str(number + copy * step) for number, step in numbers]
            file.write(("," if copy else "") + "".join(parts))
        file.write(text[end:])


def repeat_export(seed: Path, output: Path, kernels: int) -> None:
    """Repeats every activity from the first kernel's launch on."""
    output.write_bytes(contents(seed))
    with sqlite3.connect(output) as database:
        calls, work = "CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_KERNEL"
        count, first, end = database.execute(f"SELECT count(*), min(correlationId), max(end) FROM {work}").fetchone()
        start, ids = database.execute(
            f"SELECT min(start), max(correlationId) FROM {calls} WHERE correlationId > {first}"
        ).fetchone()
        database.execute("CREATE TEMP TABLE copies (n INTEGER)")
        database.executemany("INSERT INTO copies VALUES (?)", [(n,) for n in range(1, kernels // count + 1)])
        for (table,) in database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'CUPTI_ACTIVITY%'"
        ).fetchall():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            if "start" not in columns:
                continue
            steps = {"start": end - start + 50_000, "end": end - start + 50_000, "correlationId": ids}
            moved = ", ".join(
                f'"{column}" + n * {steps[column]}' if column in steps else f'"{column}"' for column in columns
            )
            database.execute(f"DELETE FROM {table} WHERE start > {end}")
            database.execute(
                f"INSERT INTO {table} SELECT {moved} FROM copies CROSS JOIN {table} WHERE start >= {start}"
            )
