"""Starts the real programs on loopback, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parent.parent
COMMAND = (sys.executable, "-m", "app")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_until(condition: Callable[[], object], timeout_seconds: float = 60) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"the condition is still false after timeout_seconds={timeout_seconds}"
            )
        time.sleep(0.05)


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def build_environment(settings: Mapping[str, object]) -> dict[str, str]:
    """This process's environment, with exactly these `settings`."""
    other_variables = {
        name: value for name, value in os.environ.items() if not name.startswith("PLATE_LOCATOR_")
    }
    return other_variables | {
        f"PLATE_LOCATOR_{name.upper()}": str(value) for name, value in settings.items()
    }


@contextmanager
def run_process(
    command: Sequence[object], log: Path, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), **{"stdout": output, "stderr": output, "cwd": ROOT, **options}
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    host: str
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


def get_workers(server: Server) -> list[psutil.Process]:
    """The pool's workers and the streams' subprocesses."""
    workers = []
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "spawn_main" in "".join(child.cmdline()):
                workers.append(child)
    return workers


@contextmanager
def run_service(
    directory: Path, command: Sequence[object] = (*COMMAND, "serve"), **settings: Any
) -> Iterator[Server]:
    """`plate-locator serve`, ready, with its log and its data in `folder`."""
    host = settings.setdefault("host", "127.0.0.1")
    port = settings.setdefault("port", find_free_port())
    settings.setdefault("data", directory / "data")
    log = directory / f"service-{host}-{port}.log"
    with run_process(command, log, env=build_environment(settings)) as process:
        wait_until(lambda: is_listening(port, host) or process.poll() is not None)
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        yield Server(process, host, port, log)
