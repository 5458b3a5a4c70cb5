"""A program on a pseudo-terminal, as a person would have it open."""

import os
import pty
import signal
import subprocess
import termios
from contextlib import suppress
from threading import Thread
from typing import Self

from harness.user import Command, User, wait_for


class Terminal:
    def __init__(self, user: User, command: Command) -> None:
        self.shown = b""
        self._screen, line = pty.openpty()
        termios.tcsetwinsize(line, (40, 120))
        self._process = subprocess.Popen(
            command,
            cwd=user.workdir,
            env=user.env | {"TERM": "xterm"},
            stdin=line,
            stdout=line,
            stderr=line,
            start_new_session=True,
        )
        os.close(line)
        Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError):
            while chunk := os.read(self._screen, 65536):
                self.shown += chunk

    def wait_for(self, word: str) -> None:
        wait_for(f"{word} in the terminal", lambda: word.encode() in self.shown)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
