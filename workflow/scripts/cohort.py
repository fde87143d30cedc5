from histosurv.jobs.entry import enter
from histosurv.jobs.cohort import cohort

if __name__ == "__main__":
    enter(cohort)
