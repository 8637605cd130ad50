"""What the Python clients share. It mirrors the Go package job."""

import os

SYSTEM: str = "You look things up."
KEY: str = "fake-key-for-the-benchmark"
MODEL: str = "scripted"
MAX_TURNS: int = 1000
URL: str = os.environ["BENCH_URL"] + "/v1"
PROMPTS: list[str] = [f"Read the manual. You are agent#{i}." for i in range(int(os.environ["BENCH_AGENTS"]))]
PAGE: str = '\tif name == "page" { return lookUp(ctx, name, options.Limit) }.\n' * 64


def look_up(page: int, note: str) -> str:
    """Returns one page of the manual."""
    return f"{PAGE}@mark{page}@{len(note)} bytes of notes"
