"""Runs its arguments as a container does that blocks the system call whose name comes first."""

import ctypes
import errno
import os
import struct
import sys

# The same on every architecture.
NUMBERS = {"landlock_create_ruleset": 444, "pidfd_getfd": 438}
LOAD_CALL_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x0005_0000, 0x7FFF_0000
SET_NO_NEW_PRIVS, SET_SECCOMP, MODE_FILTER = 38, 22, 2

steps = [
    (LOAD_CALL_NUMBER, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, NUMBERS[sys.argv[1]]),
    (RETURN, 0, 0, FAIL | errno.ENOSYS),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) == 0
assert prctl(SET_SECCOMP, word(MODE_FILTER), program) == 0
os.execv(sys.argv[2], sys.argv[2:])
