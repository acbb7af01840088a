#include <fmt/format.h>

#include <deque>
#include <fstream>

#include "core/models/features.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

namespace fs = core::fs;

// Each rank writes the rows of its share of the images, and their names, to a folder beside the result. The first
// then joins them, so that the result appears whole or not at all.
class Shares {
 public:
  explicit Shares(const fs::path& result) : folder_(core::draft_of(result.string() + ".shares")) {}
  Shares(const Shares&) = delete;
  Shares& operator=(const Shares&) = delete;
  ~Shares() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void write(const core::FrozenTrunk& trunk, core::Encoder& encoder, const core::Dataset& data, int64_t rank,
             int64_t ranks) const {
    core::make_folder(folder_);
    const int64_t first = data.size() * rank / ranks;
    const int64_t count = (data.size() * (rank + 1) / ranks) - first;
    const std::string task = rank > 0 ? "" : ranks > 1 ? "embedding rank 0's share" : "embedding";
    std::ofstream names(file("names", rank));
    write_features(trunk, encoder, {data, first, count, task}, file("rows", rank), [&](const core::Batch& batch) {
      for (const int64_t index : batch.indices) names << core::printable(data.name(index)) << '\n';
    });
    if (!names.flush()) throw core::FileError("cannot write " + core::shown(file("names", rank)));
  }

  // Gives the number of rows.
  int64_t join(int64_t ranks, int64_t width, const fs::path& array, const fs::path& list) const {
    std::deque<core::MappedFile> files;
    std::vector<std::string_view> rows = {""};
    std::vector<std::string_view> names;
    int64_t count = 0;
    for (int64_t rank = 0; rank < ranks; ++rank) {
      rows.push_back(files.emplace_back(file("rows", rank)).bytes());
      names.push_back(files.emplace_back(file("names", rank)).bytes());
      count += std::ssize(rows.back()) / (width * int64_t{sizeof(float)});
    }
    if (count == 0) throw std::runtime_error("--data has no good image");
    const std::string header = core::npy_header(count, width);
    rows.front() = header;
    // An earlier list of names must never stand beside the new rows.
    core::write_file(folder_ / "names", names);
    core::write_file(folder_ / "rows", rows);
    fs::remove(list);
    core::put_in_place(folder_ / "rows", array);
    core::put_in_place(folder_ / "names", list);
    return count;
  }

 private:
  fs::path file(std::string_view kind, int64_t rank) const { return folder_ / fmt::format("{}-{}", kind, rank); }

  fs::path folder_;
};

fs::path names_beside(fs::path array) {
  return array.extension() == ".npy" ? array.replace_extension(".names.txt") : array += ".names.txt";
}

}  // namespace

int embed(const Arguments& arguments) {
  core::Problems problems;
  fs::path array;
  core::FrozenTrunk trunk;
  std::unique_ptr<core::Dataset> data;
  collect(problems, [&] {
    array = target_of(arguments, "features.npy");
    check_free(arguments, array);
    check_free(arguments, names_beside(array));
  });
  if (!arguments.has("data")) problems.push_back({"--data is missing, expected the images to embed", "add --data PATH"});
  if (arguments.has("data")) collect(problems, [&] { data = core::open_dataset(arguments.one("data"), "--data"); });
  if (collect(problems, [&] { trunk = core::open_trunk(trunk_request(arguments)); }) && data)
    check_usable(trunk, *data, problems);
  refuse_if_any(problems);
  data->load();

  const std::unique_ptr<core::Encoder> encoder = trunk.load();
  return run_to_end([&] {
    const Shares shares(array);
    shares.write(trunk, *encoder, *data, 0, 1);
    const int64_t rows = shares.join(1, encoder->feature_size(), array, names_beside(array));
    print(fmt::format("wrote {}: {} of {}, with their names in {}", core::shown(array), core::counted(rows, "row"),
                      core::counted(encoder->feature_size(), "feature"), core::shown(names_beside(array))));
    if (rows < data->size()) print(fmt::format("left out {}", core::counted(data->size() - rows, "bad image")));
  });
}

}  // namespace cli
