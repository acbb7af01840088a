#include "tests/data/samples.hpp"

#include "core/data/codecs/png.hpp"
#include "core/data/codecs/reader.hpp"

namespace support {

fs::path sample_path(const std::string& name) { return SSLRUN_SOURCE_DIR "/tests/data/files/" + name; }

std::string sample(const std::string& name) { return core::read_file(sample_path(name), SIZE_MAX); }

std::string numbered_png(int number) {
  const core::ImageShape shape{12, 16, 3};
  core::Random random{static_cast<uint64_t>(number)};
  std::string pixels;
  while (std::ssize(pixels) < shape.bytes()) pixels += static_cast<char>(random.next());
  return core::encode_png({pixels.data(), shape});
}

std::string npy(const std::string& type, const std::string& shape, const std::string& values) {
  std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }";
  header.resize(118, ' ');
  return std::string("\x93NUMPY\x01\0\x76\0", 10) + header + values;
}

reference::Picture decoded(const core::StoredImage& stored) {
  core::DecodeBuffers buffers;
  return reference::Picture::of(core::ImageReader(stored).read_whole(buffers));
}

reference::Picture decoded(const core::Dataset& data, int64_t index) {
  core::Buffer buffer;
  return decoded(data.read(index, buffer));
}

Words listing(const core::Dataset& data) {
  Words lines;
  for (int64_t index = 0; index < data.size(); ++index)
    lines.push_back(data.name(index) + (data.label(index) < 0 ? "" : "=" + data.classes().at(data.label(index))));
  return lines;
}

void Images::write_classes(const std::string& folder, const Words& classes, int each) const {
  int number = 10;
  for (const std::string& name : classes) {
    for (int i = 0; i < each; ++i, ++number)
      write(fs::path(folder) / name / (std::to_string(number) + ".png"), numbered_png(number));
  }
}

std::unique_ptr<core::Dataset> Images::open(const std::string& name, const Words& sets) const {
  std::unique_ptr<core::Dataset> data = core::open_dataset(path(name), "", core::source_options(sets));
  data->load();
  return data;
}

std::string Images::refusal_of(const std::string& name) const {
  core::Problems problems;
  core::collect(problems, [&] { open(name); });
  return core::Refusal(problems).what();
}

void Images::shell(const std::string& command) const { EXPECT_THAT(run({"sh", "-ec", command}, path()), Exits(0)); }

}  // namespace support
