// The fuzz targets, on seeded mutations of real inputs.
#include "tests/data/fuzz_targets.hpp"
#include "tests/data/samples.hpp"
#include "tests/fuzz/mutation.hpp"

namespace support {
namespace {

using fuzz::survives_mutation;
using AnyData = Images;

TEST_F(AnyData, IsAnArrayOrIsRefused) {
  survives_mutation(fuzz::idx, idx({2, 3, 3}, std::string(18, 'a')));
  survives_mutation(fuzz::cifar, std::string(3073, 1), 4);
  survives_mutation(fuzz::npy, sample("arrays/f32-fortran.npy"), 128);
}

TEST_F(AnyData, IsAListAShardOrAPackedFileOrIsRefused) {
  survives_mutation(fuzz::list, "path,label\n\"a/b.png\",1\n");
  shell("tar --format=pax -b1 -cf s.tar run.yaml");
  survives_mutation(fuzz::tar, read("s.tar"));
  survives_mutation(fuzz::zip, sample("two-members.zip"));
  survives_mutation(fuzz::packed, sample("v1-files.images"));
}

TEST_F(AnyData, IsAnImageOrABadOne) {
  const std::string turned = sample("encodings/colour-turned-6.jpg");
  survives_mutation(fuzz::exif, turned.substr(turned.find("Exif"), 32));
  for (const char* name : {"colour-turned-6.jpg", "colour-turned-6.png", "colour-runs.bmp", "colour-tiles.tif"})
    survives_mutation(fuzz::image, sample(std::string("encodings/") + name));
  for (const char* name : {"12-bit.tif", "imagej.tif", "sparse-lzw.tif"})
    survives_mutation(fuzz::image, sample(std::string("scientific/") + name));
}

}  // namespace
}  // namespace support
