"""The speed benchmarks of docs/speed.md, in turn."""

import argparse
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public test data")
    parser.add_argument("peers", nargs="?", help="the folder that peers/setup.sh made, to compare with them")
    given = parser.parse_args()
    runs = [["tiling"], ["slide_to_score"], *[["same_model", given.peers]] * bool(given.peers)]
    for name, *options in [*runs, ["scale", "--slides", "100", "500"], ["commands"]]:
        print(f"\n== {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script, given.data, *options], check=True)
