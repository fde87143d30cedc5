from histosurv.jobs.entry import enter
from histosurv.jobs.measure import measure

if __name__ == "__main__":
    enter(measure)
