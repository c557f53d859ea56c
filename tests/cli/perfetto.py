"""Perfetto's own trace processor, as Debian's chromium-shell ships it: a C++ library, built with libc++."""

import contextlib
import ctypes
import struct
from pathlib import Path

LIBRARY = Path("/usr/lib/chromium/libtest_trace_processor.so")
PROCESSOR = "4base4test22TestTraceProcessorImpl"
# A libc++ string or vector is three words.
WORDS = struct.Struct("3Q")


class Result(ctypes.Structure):
    """Too large for registers, so that it is returned through memory, as C++ returns any class with a destructor."""

    _fields_ = [("words", ctypes.c_uint64 * 16)]


def string_at(address):
    capacity, size, text = WORDS.unpack(ctypes.string_at(address, WORDS.size))
    is_long = capacity & 1
    return (ctypes.string_at(text, size) if is_long else ctypes.string_at(address + 1, (capacity & 0xFF) >> 1)).decode()


def items_at(address):
    first, end, _ = WORDS.unpack(ctypes.string_at(address, WORDS.size))
    return range(first, end, WORDS.size)


@contextlib.contextmanager
def opened(trace):
    """Imports the bytes of a trace, and gives a function from SQL to its rows, as text."""
    library = ctypes.CDLL(str(LIBRARY))
    parse = library[f"_ZN{PROCESSOR}10ParseTraceERKNSt3__16vectorIcNS2_9allocatorIcEEEE"]
    execute = library[
        f"_ZNK{PROCESSOR}12ExecuteQueryERKNSt3__112basic_stringIcNS2_11char_traitsIcEENS2_9allocatorIcEEEE"
    ]
    parse.restype = execute.restype = Result
    processor = ctypes.create_string_buffer(256)

    def query(sql):
        text = ctypes.create_string_buffer(sql.encode())
        result = execute(processor, WORDS.pack(len(text) | 1, len(text) - 1, ctypes.addressof(text)))
        if error := string_at(ctypes.addressof(result) + WORDS.size):
            raise ValueError(error)
        return [[string_at(cell) for cell in items_at(row)] for row in items_at(ctypes.addressof(result))][1:]

    library[f"_ZN{PROCESSOR}C1Ev"](processor)
    try:
        data = ctypes.create_string_buffer(trace, len(trace))
        start = ctypes.addressof(data)
        parse(processor, WORDS.pack(start, start + len(trace), start + len(trace)))
        yield query
    finally:
        library[f"_ZN{PROCESSOR}D1Ev"](processor)
