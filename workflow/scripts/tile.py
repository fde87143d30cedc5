from histosurv.jobs.start import start

if __name__ == "__main__":
    start("tile")
