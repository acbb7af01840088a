// decode_image DATA FOLDER [--set=KEY=VALUE]... [--box=LEFT,TOP,WIDTH,HEIGHT] [--shrink=N]
//
// Shows the tests in Python the very pixels that views are made from. It writes image I of the data as FOLDER/I.npy,
// of the shape [height, width, channels], and prints a line of JSON for each. A refusal has the status 2.
#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "core/base/json.hpp"
#include "core/base/problems.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/dataset.hpp"

namespace {

struct Request {
  core::Names assignments;
  std::optional<core::Box> box;
  int64_t shrink = 1;
};

Request read_request(const core::Names& words) {
  Request request;
  for (const std::string& word : words) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("--set=")) {
      request.assignments.push_back(value);
    } else if (word.starts_with("--shrink=")) {
      request.shrink = std::stoll(value);
    } else if (word.starts_with("--box=")) {
      core::Box& box = request.box.emplace();
      char comma = 0;
      std::istringstream(value) >> box.left >> comma >> box.top >> comma >> box.width >> comma >> box.height;
    } else {
      throw std::runtime_error("unknown argument " + word);
    }
  }
  return request;
}

void write_npy(const std::string& path, const core::Image& image) {
  constexpr size_t kHeaderBytes = 118;
  const core::ImageShape& shape = image.shape;
  std::string header = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}, {}, {})}}",
                                   shape.depth == core::Depth::kF32 ? 'f' : 'u', static_cast<int>(shape.depth),
                                   shape.height, shape.width, shape.channels);
  header.resize(kHeaderBytes - 1, ' ');
  std::ofstream file(path, std::ios::binary);
  file << "\x93NUMPY\x01" << '\0' << static_cast<char>(kHeaderBytes) << '\0' << header << '\n';
  file.write(static_cast<const char*>(image.pixels), shape.bytes());
}

core::Json decode(const core::Dataset& data, int64_t index, const Request& request, const std::string& folder) {
  core::Json line = {{"name", data.name(index)}};
  core::DecodeBuffers buffers;
  try {
    core::ImageReader reader(data.read(index, buffers.stored));
    const core::Box whole{0, 0, reader.shape().width, reader.shape().height};
    const core::ImageRegion region = reader.read(request.box.value_or(whole), request.shrink, buffers);
    write_npy(fmt::format("{}/{}.npy", folder, index), region.image);
    line.update({{"format", reader.format()}, {"left", region.left}, {"top", region.top}, {"shrink", region.shrink}});
  } catch (const core::BadImage& bad) {
    line["fault"] = bad.what();
  }
  return line;
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count < 3) throw std::runtime_error("expected the data and a folder");
    const Request request = read_request({words + 3, words + count});
    const auto data = core::open_dataset(words[1], "", core::source_options(request.assignments));
    data->load();
    for (int64_t index = 0; index < data->size(); ++index)
      fmt::print("{}\n", decode(*data, index, request, words[2]).dump());
    return 0;
  } catch (const core::Refusal& refusal) {
    for (const core::Problem& problem : refusal.problems()) std::fputs(core::render(problem).c_str(), stderr);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
