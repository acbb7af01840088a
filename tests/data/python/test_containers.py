"""Parquet, zip, compressed shards, patterns and several sources."""

import gzip
import json
import subprocess
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from containers import losses, refusal, samples, train, write_folder, write_parquet, write_shards, write_tar, write_zip
from support import scan, sets, ssl_run, tiny_config

ITEMS = samples()
BOTH = {"cat": 16, "dog": 16}


def classes_of(path, *settings):
    return {each["name"]: each["images"] for each in scan(path, *settings)["classes"]}


def checked(path):
    return ssl_run("check", tiny_config(), *sets(f"data.train={path}"))


def cache_bytes():
    return sum(file.stat().st_size for file in Path("cache/streams/images").iterdir())


def test_every_container_trains_to_the_losses_of_the_folder():
    expected = losses(write_folder("folder", ITEMS))
    write_parquet("a.parquet", ITEMS[:9])
    write_tar("b.tar", ITEMS[9:20])
    write_folder("c", ITEMS[20:])
    for data in (
        write_zip("all.zip", ITEMS, "export/pets/"),
        write_parquet("all.parquet", ITEMS),
        write_shards("shards", ITEMS, 4, "gz"),
        "[a.parquet, b.tar, c]",
        "a.parquet::b.tar::c",
    ):
        assert losses(data) == expected, data


def test_a_zip_and_compressed_shards_count_as_the_same_data_as_their_folder():
    expected = scan(write_folder("folder", ITEMS))
    stored = write_zip("stored.zip", ITEMS, method=zipfile.ZIP_STORED)
    for data in (stored, *(write_shards(kind, ITEMS, 2, kind) for kind in ("gz", "bz2", "xz"))):
        found = scan(data)
        assert [found[key] for key in ("identity", "classes", "mean")] == [
            expected[key] for key in ("identity", "classes", "mean")
        ]


@pytest.mark.parametrize(("codec", "extension"), [("zstd", "zst"), ("lz4", "lz4")])
def test_shards_in_the_newer_compressions_are_read(codec, extension):
    with pa.CompressedOutputStream(f"all.tar.{extension}", codec) as file:
        file.write(Path(write_tar("all.tar", ITEMS)).read_bytes())
    assert classes_of(f"all.tar.{extension}") == BOTH


def test_a_shard_is_read_by_its_content_whatever_its_name_says():
    assert classes_of(write_tar("plain.tar.gz", ITEMS)) == BOTH
    assert classes_of(write_tar("packed.tar", ITEMS, compression="gz")) == BOTH


def test_a_zip_keeps_a_folders_order_and_passes_over_what_systems_add():
    items = [("a", "x.png", ITEMS[0][2]), ("a", "b/1.png", ITEMS[1][2]), ("a-b", "0.png", ITEMS[2][2])]
    with zipfile.ZipFile("windows.zip", "w") as archive:
        archive.writestr("pets/", "")
        archive.writestr("__MACOSX/pets/a/._x.png", "resource fork")
        archive.writestr("README.txt", "about")
        for label, name, data in reversed(items):
            archive.writestr(f"pets/{label}/{name}".replace("/", "\\"), data)
        archive.comment = b"a comment"
    found = scan("windows.zip")
    assert found["identity"] == scan(write_folder("folder", items))["identity"]
    assert found["passed_over"] == {}
    assert classes_of("windows.zip") == {"a": 2, "a-b": 1}


def test_a_zip_with_wide_numbers_and_one_that_was_streamed_are_read(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    assert classes_of(write_zip("wide.zip", ITEMS)) == BOTH
    assert b"PK\6\6" in Path("wide.zip").read_bytes()
    with (
        subprocess.Popen(["dd", "of=streamed.zip", "status=none"], stdin=subprocess.PIPE) as pipe,
        zipfile.ZipFile(pipe.stdin, "w") as archive,
    ):
        for label, name, data in ITEMS:
            archive.writestr(f"{label}/{name}", data)
    assert classes_of("streamed.zip") == BOTH


def test_a_folder_within_a_zip_can_be_named():
    write_zip("both.zip", ITEMS, "pets/train/")
    write_zip("both.zip", ITEMS[12:20], "pets/test/")
    assert "both.zip#pets/train" in train("both.zip", "train.epochs=1")
    assert classes_of("both.zip#pets/test") == {"cat": 4, "dog": 4}
    assert "has no folder 'pets/val'" in refusal("both.zip#pets/val")


def test_a_zip_for_each_class_gives_the_classes():
    write_zip("zips/cats.zip", ITEMS[:16])
    write_zip("zips/dogs.zip", ITEMS[16:], "export/")
    assert classes_of("zips") == classes_of("zips/*.zip") == BOTH


def test_a_zip_that_cannot_be_read_is_refused_with_the_cause():
    whole = Path(write_zip("whole.zip", ITEMS)).read_bytes()
    Path("cut.zip").write_bytes(whole[:-30])
    assert "cut.zip is cut off" in refusal("cut.zip")
    assert "compressed with LZMA" in refusal(write_zip("rare.zip", ITEMS, method=zipfile.ZIP_LZMA))
    locked = bytearray(whole)
    locked[whole.index(b"PK\1\2") + 8] |= 1
    Path("locked.zip").write_bytes(locked)
    assert "is encrypted" in refusal("locked.zip")


def test_a_changed_byte_in_a_zip_makes_a_bad_image():
    damaged = bytearray(Path(write_zip("whole.zip", ITEMS, method=zipfile.ZIP_STORED)).read_bytes())
    damaged[500] ^= 1
    Path("damaged.zip").write_bytes(damaged)
    [bad] = scan("damaged.zip", status=1)["bad"]
    assert bad["path"] == "damaged.zip#dog/00031.png"
    assert "checksum" in bad["problem"]


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "zstd", "use_dictionary": False, "data_page_version": "2.0"},
        {"compression": "gzip", "row_group_size": 100, "data_page_size": 4000, "write_batch_size": 2},
        {"compression": "none", "row_group_size": 1, "write_page_checksum": True},
    ],
)
def test_parquet_is_read_however_it_was_encoded(options):
    found = scan(write_parquet("all.parquet", ITEMS, **options))
    assert found["mean"] == scan(write_folder("folder", ITEMS))["mean"]
    assert classes_of("all.parquet") == BOTH


def test_parquet_labels_have_the_names_of_the_metadata():
    assert classes_of(write_parquet("some.parquet", ITEMS[:19])) == {"cat": 16, "dog": 3}


def test_parquet_columns_are_found_or_named():
    images = [data for _, _, data in ITEMS]
    table = {"photo": images, "mask": images[:1] * 32, "breed": [label for label, _, _ in ITEMS], "age": [1, None] * 16}
    pq.write_table(pa.table(table), "plain.parquet")
    assert "set data.columns.path to one of mask, photo" in refusal("plain.parquet")
    photos = "data.columns.path=photo"
    assert "data.columns.label to one of age, breed" in refusal("plain.parquet", photos, "data.holdout=0.2")
    assert classes_of("plain.parquet", photos, "data.columns.label=Breed") == BOTH
    assert classes_of("plain.parquet", photos, "data.columns.label=age") == {"1": 16}
    assert scan("plain.parquet", "data.columns.path=mask")["mean"] != scan("plain.parquet", photos)["mean"]


def test_parquet_without_images_or_cut_off_is_refused():
    pq.write_table(pa.table({"url": ["a", "b"]}), "urls.parquet")
    assert "its columns are url" in refusal("urls.parquet")
    paths = pa.array([{"path": "a.png"}] * 8, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    pq.write_table(pa.table({"image": paths}), "paths.parquet")
    assert "may hold only its path" in refusal("paths.parquet")
    Path("cut.parquet").write_bytes(Path(write_parquet("all.parquet", ITEMS)).read_bytes()[:-100])
    assert "cut.parquet is cut off or damaged" in refusal("cut.parquet")


def test_a_file_that_is_replaced_is_not_read_from_the_cache():
    before = scan(write_parquet("all.parquet", ITEMS[:8]))
    assert scan(write_parquet("all.parquet", ITEMS[8:16]))["mean"] != before["mean"]


def test_a_folder_with_splits_gives_each_key_its_own():
    write_parquet("pets/data/train-00000-of-00002.parquet", ITEMS[:16])
    write_parquet("pets/data/train-00001-of-00002.parquet", ITEMS[16:])
    write_parquet("pets/data/validation-00000-of-00001.parquet", ITEMS[10:20])
    train("pets", "data.test=pets", "train.epochs=1", out="run")
    assert "32 images as 3x32x32, and 10 to test on" in ssl_run("check", "run/config.yaml")
    assert "as in 'pets/data/train-*.parquet'" in ssl_run("data", "scan", "pets", status=2)
    write_parquet("pets/small/train-00000-of-00001.parquet", ITEMS)
    assert "holds the subsets data, small" in refusal("pets")


def test_the_training_split_is_never_taken_for_the_test_split():
    write_parquet("pets/train-00000-of-00001.parquet", ITEMS)
    assert "holds the split train, expected test or validation" in refusal("pets", "data.test=pets")
    Path("pets/preview.png").write_bytes(ITEMS[0][2])
    assert scan("pets")["good"] == 32


def test_a_class_named_train_is_no_split():
    for label in ("bus", "train"):
        write_zip(f"vehicles/{label}.zip", [(label, name, data) for _, name, data in ITEMS[:8]])
    assert "16 images" in checked("vehicles")


def test_files_that_a_folder_or_a_pattern_leaves_out_are_warned_of():
    write_parquet("pets/all.parquet", ITEMS)
    write_tar("pets/examples.tar.gz", ITEMS[:2], compression="gz")
    assert "is not read: examples.tar.gz" in checked("pets")
    write_tar("shards/train-0.tar", ITEMS)
    write_tar("shards/test-0.tar", ITEMS)
    write_tar("shards/train-1.tar.gz", ITEMS, compression="gz")
    assert "is not read: train-1.tar.gz" in checked("shards")
    assert "named for the splits test, train" in checked("shards")
    assert "tset-0.tar matches no file" in checked("shards/{train,tset}-0.tar")
    assert "warning" not in checked("shards/train-*.{tar,tgz}")


def test_a_null_image_and_a_test_set_that_is_too_large_for_the_cache_are_refused():
    items = samples(200, 2)
    items[77] = ("cat", "gone.png", None)
    assert "holes.parquet#gone.png has no bytes" in refusal(write_parquet("holes.parquet", items))
    large = write_parquet("large.parquet", ITEMS, row_group_size=32)
    said = refusal(write_folder("folder", ITEMS), f"data.test={large}", "data.cache.size_gb=5e-5")
    assert "data.test: it has a shard or a row group that unpacks to" in said


def test_a_gzip_shard_is_held_to_its_checksum_and_may_have_several_members():
    plain = Path(write_tar("all.tar", ITEMS)).read_bytes()
    Path("two.tar.gz").write_bytes(gzip.compress(plain[:5000]) + gzip.compress(plain[5000:]) + bytes(100))
    assert classes_of("two.tar.gz") == BOTH
    Path("changed.tar.gz").write_bytes(gzip.compress(plain, compresslevel=0).replace(b"dog\0", b"dig\0"))
    assert "changed.tar.gz is damaged: incorrect data check" in refusal("changed.tar.gz")


def test_a_compressed_shard_that_is_cut_off_or_too_large_is_refused():
    whole = Path(write_tar("whole.tar.gz", ITEMS, compression="gz")).read_bytes()
    Path("cut.tar.gz").write_bytes(whole[: len(whole) // 2])
    assert "cut.tar.gz is cut off" in refusal("cut.tar.gz")
    assert "raise data.cache.size_gb" in refusal("whole.tar.gz", "data.cache.size_gb=0.0001")
    assert cache_bytes() < 100


@pytest.mark.parametrize(
    ("key", "member"),
    [
        (None, lambda label: ("CLS", label.encode())),
        ("txt", lambda label: ("TXT", f"\ufeff{label}\r\n".encode())),
        ("json:label", lambda label: ("Json", json.dumps({"caption": "x" * 999, "Label": label}).encode())),
        ("json:meta.kind", lambda label: ("json", json.dumps({"meta": {"kind": label}}).encode())),
    ],
)
def test_labels_of_shards_are_read_from_any_member_in_any_case(key, member):
    assert classes_of(write_tar("all.tar", ITEMS, member), *([f"data.label_member={key}"] if key else [])) == BOTH


def test_labels_in_other_members_are_pointed_out():
    write_tar("all.tar", ITEMS, lambda label: ("json", b"{}"))
    assert "set data.label_member to json:FIELD" in refusal("all.tar", "data.holdout=0.2")
    assert "in the field 'kind'" in refusal("all.tar", "data.holdout=0.2", "data.label_member=json:kind")
    assert "expected an extension" in refusal("all.tar", "data.label_member=json")


def test_a_tar_of_class_folders_can_take_its_labels_from_them():
    subprocess.run(["tar", "-czf", "pets.tgz", write_folder("pets", ITEMS)], check=True)
    assert classes_of("pets.tgz", "data.label_member=folder") == BOTH


def test_a_pattern_has_several_ranges_and_lists_in_the_order_written():
    names = [f"{site}/{day}-{part:02}.tar" for site in ("west", "east") for day in (9, 10) for part in (0, 1)]
    for number, name in enumerate(names):
        write_tar(name, ITEMS[4 * number : 4 * number + 4])
    expected = scan(write_folder("folder", ITEMS))["identity"]
    assert scan("{west,east}/{9..10}-{00..01}.tar")["identity"] == expected
    assert scan("{west/{9..10},east/{9,10}}-*.tar")["identity"] == expected
    assert "east/11-00.tar: No such file" in refusal("east/{9..11}-{00..01}.tar")
    assert "past the limit of 1000000 files" in refusal("east/{0..9999}-{0..9999}.tar")


def test_several_sources_share_classes_by_name_and_none_may_be_empty():
    write_folder("birds", [("bird", name, data) for _, name, data in ITEMS[:3]] + ITEMS[-1:])
    assert classes_of(write_parquet("all.parquet", ITEMS) + "::birds") == {"bird": 3, "cat": 16, "dog": 17}
    Path("empty").mkdir()
    assert "empty holds no images" in refusal("[birds, empty]")


def test_data_larger_than_the_cache_needs_a_shuffle_buffer_and_then_stays_within_it():
    items = samples(256)
    small = "data.cache.size_gb=0.00045"
    write_shards("packed", items, 32, "gz")
    assert "set data.shuffle_buffer to at most" in refusal("packed", small)
    assert "shard by shard" in ssl_run(
        "check", "tiny.yaml", *sets("data.train=packed", small, "data.shuffle_buffer=16")
    )
    found = losses("packed", small, "data.shuffle_buffer=16")
    assert 0 < cache_bytes() <= 450_000
    assert found == losses(write_shards("plain", items, 32), "data.shuffle_buffer=16")
    assert found != losses("plain")
