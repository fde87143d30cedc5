from histosurv.jobs.entry import enter
from histosurv.jobs.survival import folds

if __name__ == "__main__":
    enter(folds)
