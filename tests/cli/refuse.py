"""`python refuse.py CALL,CALL COMMAND...` runs the command where those system calls fail, as in a container."""

import ctypes
import os
import platform
import struct
import sys

NUMBERS = {
    "x86_64": {"unshare": 272, "mount": 165, "setns": 308, "ptrace": 101, "process_vm_readv": 310},
    "aarch64": {"unshare": 97, "mount": 40, "setns": 268, "ptrace": 117, "process_vm_readv": 270},
}[platform.machine()]
LOAD, IF_EQUAL, GIVE, NOT_PERMITTED, ALLOW = 0x20, 0x15, 0x06, 0x50001, 0x7FFF0000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

program = [(LOAD, 0, 0, 0)]
for name in sys.argv[1].split(","):
    program += [(IF_EQUAL, 0, 1, NUMBERS[name]), (GIVE, 0, 0, NOT_PERMITTED)]
program.append((GIVE, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
