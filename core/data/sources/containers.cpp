#include "core/data/sources/containers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

// By the last word that tells. Empty if none does.
std::string split_named_in(const std::string& name) {
  static const std::map<std::string, std::string> splits = {
      {"train", "train"},      {"training", "train"}, {"test", "test"},      {"testing", "test"},
      {"valid", "validation"}, {"val", "validation"}, {"dev", "validation"}, {"validation", "validation"}};
  std::string split;
  std::string word;
  for (const char letter : lower_case(name) + ".") {
    if (letter >= 'a' && letter <= 'z') {
      word += letter;
    } else if (const auto found = splits.find(std::exchange(word, "")); found != splits.end()) {
      split = found->second;
    }
  }
  return split;
}

// Stands for the files of that one's split.
std::string pattern_like(const fs::path& folder, const fs::path& name) {
  const std::string file = name.filename();
  const size_t digit = file.find_first_of("0123456789", std::min(file.size(), file.find(split_named_in(file))));
  const std::string like = digit == std::string::npos ? file : file.substr(0, digit) + "*" + name.extension().string();
  return shell_word(shown(folder / name.parent_path() / like));
}

Names files_of_split(const fs::path& folder, const std::map<std::string, Names>& by_split, Split split) {
  const std::string wanted = split == Split::kTrain ? "train" : by_split.contains("test") ? "test" : "validation";
  if (split == Split::kAny || !by_split.contains(wanted)) {
    const char* const expected = split == Split::kAny ? "one" : split == Split::kTrain ? "train" : "test or validation";
    refuse_file(
        folder,
        fmt::format("holds the split{} {}, expected {}", by_split.size() == 1 ? "" : "s", listed(keys_of(by_split)),
                    expected),
        fmt::format("{}name the files that you mean, as in {}",
                    split == Split::kTest ? "test on a share of the training images with data.holdout, or " : "",
                    pattern_like(folder, by_split.begin()->second[0])));
  }
  // What comes before the split's name tells the subsets of a data set apart.
  std::set<std::string> subsets;
  for (const std::string& name : by_split.at(wanted)) {
    fs::path subset = fs::path(name).parent_path();
    while (!split_named_in(subset).empty()) subset = subset.parent_path();
    subsets.insert(subset.empty() ? "." : subset.string());
  }
  if (subsets.size() > 1) {
    refuse_file(folder, fmt::format("holds the subsets {}, expected one", listed({subsets.begin(), subsets.end()}, 8)),
                "name one, as in " + shell_word(shown(folder / *subsets.rbegin())));
  }
  return by_split.at(wanted);
}

}  // namespace

std::optional<Container> container_named(std::string_view name) {
  const std::string extension = extension_of(name);
  if (extension == ".parquet") return Container::kParquet;
  if (extension == ".zip") return Container::kZip;
  const auto is_among = [&](const Names& extensions) { return std::ranges::count(extensions, extension) > 0; };
  const bool is_tar = is_among({".tar", ".tgz", ".tbz2", ".txz", ".tzst"}) ||
                      (is_among({".gz", ".bz2", ".xz", ".zst", ".lz4"}) &&
                       extension_of(name.substr(0, name.size() - extension.size())) == ".tar");
  return is_tar ? std::optional(Container::kTar) : std::nullopt;
}

std::vector<DataFile> data_files_of(const DataPath& data) {
  return data.remote ? *data.remote : std::vector<DataFile>(data.files.begin(), data.files.end());
}

ChosenContainers choose_containers(const fs::path& folder, const std::map<std::string, int64_t>& sizes, Split split) {
  std::map<std::optional<Container>, int64_t> bytes;
  for (const auto& [name, size] : sizes) bytes[container_named(name)] += size;
  const auto kind = std::ranges::max_element(bytes, {}, [](const auto& each) { return each.second; })->first;
  Names names;
  Names left_out;
  for (const auto& [name, size] : sizes) (container_named(name) == kind ? names : left_out).push_back(name);
  std::map<std::string, Names> by_split;
  for (const std::string& name : names) by_split[split_named_in(name)].push_back(name);
  // One such word among other names is more likely a class: bus.zip, car.zip, train.zip.
  const bool has_splits = by_split.size() > 2 || !by_split.contains("");
  if (has_splits && (by_split.size() > 1 || split != Split::kAny)) {
    std::ranges::move(by_split[""], std::back_inserter(left_out));
    by_split.erase("");
    names = files_of_split(folder, by_split, split);
  }
  return {names, left_out.empty() ? Names{} : Names{doubt_of_left_out(left_out)}};
}

Names splits_named_in(const Names& names) {
  std::set<std::string> splits;
  for (const std::string& name : names) splits.insert(split_named_in(name));
  splits.erase("");
  return {splits.begin(), splits.end()};
}

std::string doubt_of_left_out(const Names& names) {
  return fmt::format("{} of the folder {} not read: {}. To choose, name the files by a pattern",
                     counted(std::ssize(names), "file"), names.size() == 1 ? "is" : "are", listed(names, 3));
}

}  // namespace core
