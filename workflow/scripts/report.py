from histosurv.jobs.entry import enter
from histosurv.jobs.report import report

if __name__ == "__main__":
    enter(report)
