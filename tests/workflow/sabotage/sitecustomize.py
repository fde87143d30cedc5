"""Python imports this into every process of a run. SABOTAGE says `job:action`: which job has which fault."""

import os
import resource
import signal
import sys
import time
from pathlib import Path

JOB, _, ACTION = os.environ.get("SABOTAGE", "").partition(":")


def sabotage(event, arguments):
    reading_b = event == "open" and str(arguments[0]).endswith("b.tif")
    placing = (
        event == "os.rename" and ".partial" in Path(arguments[0]).parts and "." not in Path(arguments[0]).name
    )
    if ACTION == "kill" and placing:
        os.killpg(0, signal.SIGKILL)
    elif (
        ACTION == "pause"
        and event == "open"
        and str(arguments[0]).endswith("done.json")
        and arguments[1] == "w"
    ):
        Path("paused").write_text(str(os.getpid()))
        while not Path("go-on").exists():
            time.sleep(0.05)
    elif ACTION == "crash" and reading_b:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
    elif ACTION == "unmount" and reading_b and Path("scans").exists():
        Path("scans").rename("unmounted")


def refuse_the_network(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname") or (
        event == "socket.connect" and isinstance(arguments[1], tuple)
    ):
        Path("network-was-used").write_text(f"{sys.orig_argv} {arguments}")
        raise OSError("a run must make no network call")


if ACTION == "offline":
    sys.addaudithook(refuse_the_network)
elif sys.orig_argv[1].endswith(f"scripts/{JOB}.py"):
    sys.addaudithook(sabotage)
    if ACTION == "fill-disk":
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
