"""Has Hugging Face's datasets write the images of a folder of tar shards as one Parquet file."""

import argparse
import tarfile
from pathlib import Path

import datasets

ROWS_IN_GROUP = 100  # as on the hub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("file")
    options = parser.parse_args()
    images: list[dict[str, object]] = []
    for shard in sorted(options.shards.iterdir()):
        with tarfile.open(shard) as archive:
            for member in archive:
                if file := archive.extractfile(member):
                    # Decoders ignore what follows an image. Equal ones would be stored once, which no real data is.
                    images.append({"bytes": file.read() + str(len(images)).encode(), "path": member.name})
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=["even", "odd"])})
    rows = {"image": images, "label": [number % 2 for number in range(len(images))]}
    datasets.Dataset.from_dict(rows, features).to_parquet(options.file, batch_size=ROWS_IN_GROUP)


if __name__ == "__main__":
    main()
