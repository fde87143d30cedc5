from histosurv.jobs.cohort import cohort
from histosurv.jobs.entry import enter

if __name__ == "__main__":
    enter(cohort)
