"""Makes lightly's two SimCLR views of each image that webdataset or Hugging Face's datasets gives, on one thread."""

import argparse
import time
from collections.abc import Iterator

import torch
from lightly.transforms import SimCLRTransform


def from_webdataset(urls: str) -> Iterator[object]:
    import webdataset

    shards = webdataset.WebDataset(urls, shardshuffle=100).shuffle(500).decode("pil").repeat()
    return (sample["jpg"] for sample in shards)


def from_datasets(file: str) -> Iterator[object]:
    """It first copies the file into its own cache, which is not timed."""
    import datasets

    return (row["image"] for row in datasets.Dataset.from_parquet(file).shuffle(seed=0))


def main() -> None:
    libraries = {"webdataset": from_webdataset, "datasets": from_datasets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("data")
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()
    torch.set_num_threads(1)
    views = map(SimCLRTransform(input_size=224), libraries[options.library](options.data))
    next(views)
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < options.seconds:
        next(views)
        done += 1
    print(f"{done / (time.perf_counter() - start):.1f} images/s")


if __name__ == "__main__":
    main()
