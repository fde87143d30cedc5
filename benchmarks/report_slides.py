"""The cost of the report of a large cohort: writing it, its size, and using it in Chromium.

python benchmarks/report_slides.py [SLIDES]
"""

import resource
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from histosurv.report.cohort import write_report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from report import made_up

NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def use_page(path: Path) -> None:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        sort = page.locator(".gallery th button", has_text="TIL score")
        steps: dict[str, Callable[[], object]] = {
            "open": lambda: page.goto(path.as_uri()),
            "sort": lambda: sort.dispatch_event("click"),
            "filter": lambda: page.locator(".gallery input").fill("S19"),
        }
        for name, step in steps.items():
            before, start = busy(), time.perf_counter()
            step()
            page.evaluate(NEXT_FRAME)
            elapsed = time.perf_counter() - start
            print(f"{name}: {busy() - before:.2f} s of the page's main thread, {elapsed:.2f} s elapsed")


def main(slides: int) -> None:
    with TemporaryDirectory() as folder:
        results = made_up.write_results(Path(folder), made_up.slide_table(slides))
        start = time.process_time()
        write_report(results, [], results / "report")
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{slides} slides: {time.process_time() - start:.1f} CPU s, peak {peak_mb:.0f} MB")
        for name in ("index.html", "report.pdf"):
            print(f"{name}: {(results / 'report' / name).stat().st_size / 1e6:.1f} MB")
        use_page(results / "report" / "index.html")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
