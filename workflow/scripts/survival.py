from histosurv.jobs.entry import enter
from histosurv.jobs.survival import survival

if __name__ == "__main__":
    enter(survival)
