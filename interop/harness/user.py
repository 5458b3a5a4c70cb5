"""A new user of the machine: a fresh home, an empty environment, and the programs run there."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

# Reached only when something is broken, so it allows for a machine that is very busy.
PATIENCE_SECONDS = 180

Command = Sequence[str | Path]
T = TypeVar("T")


def provided(name: str) -> Path:
    """Something that scripts/test-interop installed."""
    path = os.environ.get(f"INTEROP_{name}")
    if path is None:
        raise RuntimeError(f"INTEROP_{name} is not set; run the suite with scripts/test-interop")
    return Path(path)


def wait_for(what: str, probe: Callable[[], T | None], pause: float = 0.05) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return found


class Background:
    """A running program whose output goes to a file."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self.log = log

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for(self, what: str, probe: Callable[[], T | None]) -> T:
        """Gives up as soon as the program ends."""

        def while_alive() -> T | None:
            if (status := self.process.poll()) is not None:
                raise RuntimeError(f"exit status {status} before {what}:\n{self.output()}")
            return probe()

        return wait_for(what, while_alive)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.kill()


class User:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.workdir = root / "work"
        self.home.mkdir()
        self.workdir.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self._started: list[Background] = []

    def run(self, command: Command, *, check: bool = True) -> str:
        """Returns standard output. Both streams are also printed, for the report of a failure."""
        done = subprocess.run(
            command,
            cwd=self.workdir,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        print("$", *command, f"\n{done.stdout}{done.stderr}")
        if check:
            done.check_returncode()
        return done.stdout

    def start(self, name: str, command: Command, **env: str) -> Background:
        log = self.root / f"{name}-{len(self._started)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=self.workdir,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append(Background(process, log))
        return self._started[-1]

    def close(self) -> None:
        for program in reversed(self._started):
            program.stop()
            print(f"--- the end of {program.log}\n{program.output()[-3000:]}")
