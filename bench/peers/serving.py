"""Runs `cl-actors serve` for the programs that time it."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Service:
    address: str
    process: subprocess.Popen[bytes]


@contextmanager
def serving(command: list[str], settings: str = "") -> Iterator[Service]:
    """A service on loopback that is ready. `settings` follow the head of its table `[service]`."""
    with tempfile.TemporaryDirectory() as name:
        config, log = Path(name, "service.toml"), Path(name, "log")
        config.write_text(f"[service]\nwarm = []\n{settings}")
        words = ["serve", "--listen", "127.0.0.1:0", "--config", str(config), "--log", "json"]
        with log.open("w") as out, subprocess.Popen([*command, *words], stderr=out) as process:
            try:
                while '"ready"' not in log.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(f"the service has ended: {log.read_text()}")
                    time.sleep(0.02)
                line = next(line for line in log.read_text().splitlines() if '"url"' in line)
                yield Service(json.loads(line)["url"].removeprefix("http://"), process)
            finally:
                process.terminate()


def print_row(case: str, ours_s: float, peers: dict[str, float]) -> None:
    """A row as the benchmark's program reads it."""
    print(json.dumps({"case": case, "ours_s": ours_s, "peers": peers}), flush=True)
