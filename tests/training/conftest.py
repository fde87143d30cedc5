import numpy as np
import pandas as pd
import pytest
from PIL import Image
from slide_files import section


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    rows, points = [], []
    for seed, split in enumerate(["train", "train", "train", "validation", "test"]):
        one = section(384, 384, 6000, seed)
        Image.fromarray(one.pixels).save(folder / f"{seed}.png")
        Image.fromarray((1 * one.tumor + 2 * one.stroma).astype(np.uint8)).save(folder / f"{seed}-mask.png")
        rows.append(
            {"image": f"{seed}.png", "mask": f"{seed}-mask.png", "patient": seed, "split": split, "mpp": 0.5}
        )
        points += [
            {"image": f"{seed}.png", "x": x, "y": y, "class": "lymphocyte"} for x, y in one.lymphocytes
        ]
    pd.DataFrame(rows).to_csv(folder / "index.csv", index=False)
    pd.DataFrame(points).to_csv(folder / "points.csv", index=False)
    (folder / "classes.csv").write_text("value,class\n0,unlabelled\n1,tumor\n2,stroma\n")
    return folder
