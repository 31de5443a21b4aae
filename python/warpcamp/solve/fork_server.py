"""The Python side of `crates/process/src/fork_server.rs`, which describes the protocol."""

import ctypes
import os
import signal
import socket
import struct
from typing import NoReturn, TextIO

# Of prctl(2).
_SET_PDEATHSIG, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_INSTRUCTION_BYTES = 8

_libc = ctypes.CDLL(None, use_errno=True)


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def serve() -> tuple[bytes, TextIO]:
    """Returns only in a fork, once that is confined: its request, and the file for its reply."""
    server = socket.socket(fileno=int(os.environ["WARPCAMP_FORK_SOCKET"]))
    _send(server, 0)
    fork = None
    while True:
        _, descriptors, _, _ = socket.recv_fds(server, 1, 4)
        if not descriptors:
            end(is_success=True)
        # Until now its id could not pass to another process.
        if fork is not None:
            os.waitpid(fork, 0)
        fork = os.fork()
        if fork == 0:
            server.close()
            return _start(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        _send(server, fork)
        ending = os.waitid(os.P_PID, fork, os.WEXITED | os.WNOWAIT)
        assert ending is not None
        has_exited = ending.si_code == os.CLD_EXITED
        _send(server, ending.si_status << 8 if has_exited else ending.si_status)


def end(*, is_success: bool) -> NoReturn:
    """Python's own ending would spend longer on tidying up than the case took."""
    _libc.fflush(None)
    os._exit(0 if is_success else 1)


def _send(server: socket.socket, number: int) -> None:
    server.send(struct.pack("i", number))


def _start(requests: int, replies: int, output: int, connection: int) -> tuple[bytes, TextIO]:
    _prctl(_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ["WARPCAMP_EMULATOR_SOCKET"] = str(connection)
    with open(requests, "rb") as file:
        (length,) = struct.unpack("I", file.read(4))
        instructions = file.read(length)
        request = file.read()
    reply_file = open(replies, "w", encoding="utf-8")  # noqa: SIM115
    if instructions:
        program = _Filter(length // _INSTRUCTION_BYTES, instructions)
        _prctl(_SET_NO_NEW_PRIVS, 1)
        _prctl(_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program))
    return request, reply_file


def _prctl(option: int, first: int, second: int = 0) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
        raise OSError(ctypes.get_errno(), "the process cannot be confined")
