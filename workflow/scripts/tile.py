from histosurv.jobs.entry import enter
from histosurv.jobs.tile import tile

if __name__ == "__main__":
    enter(tile)
