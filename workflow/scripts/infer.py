from histosurv.jobs.entry import enter
from histosurv.jobs.infer import infer

if __name__ == "__main__":
    enter(infer)
