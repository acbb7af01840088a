#include "core/data/sources/class_folders.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

// Empty for a file in the root itself.
std::string_view first_folder_of(std::string_view path) {
  const size_t slash = path.find('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

bool comes_first_in_a_folder(std::string_view one, std::string_view other) {
  for (size_t slash = 0;
       (slash = one.find('/')) != std::string_view::npos && other.starts_with(one.substr(0, slash + 1));) {
    one.remove_prefix(slash + 1);
    other.remove_prefix(slash + 1);
  }
  return std::pair(first_folder_of(one), one) < std::pair(first_folder_of(other), other);
}

// To tell an image by its first bytes would take a request for each, so that is left to the names. Scanners' files
// often have none but a number.
std::vector<uint32_t> images_among(const FileTable& listed, const FormatChoice& formats, Contents& contents) {
  bool has_named_images = false;
  for (int64_t index = 0; index < listed.size(); ++index)
    has_named_images |= has_image_extension(listed.name(index)) && !has_hidden_part(listed.name(index));
  std::vector<uint32_t> images;
  for (int64_t index = 0; index < listed.size(); ++index) {
    const std::string_view name = listed.name(index);
    const bool is_numbered = name.find_last_of("0123456789") == name.size() - 1 &&
                             extension_of(name).find_first_not_of(".0123456789") == std::string::npos;
    if (has_hidden_part(name)) {
      ++contents.passed_over["hidden"];
    } else if (has_named_images ? formats.takes_name(name) : is_numbered) {
      images.push_back(static_cast<uint32_t>(index));
    } else {
      pass_over_file(name, contents);
    }
  }
  return images;
}

}  // namespace

// A few images beside the class folders are strays, such as a cover picture. Many are someone's photographs.
int64_t find_classes(const FileTable& files, const fs::path& root, Contents& contents) {
  const auto class_of = [&](int64_t index) { return first_folder_of(files.name(index)); };
  int64_t loose = 0;
  int64_t folders = 0;
  for (int64_t index = 0; index < files.size(); ++index) {
    loose += class_of(index).empty() ? 1 : 0;
    folders += class_of(index) != (index == 0 ? "" : class_of(index - 1)) ? 1 : 0;
  }
  const int64_t classed = files.size() - loose;
  const bool are_strays = folders > 1 && loose * folders < classed && (loose <= 2 || loose * 100 <= classed);
  if (folders == 0 || (loose > 0 && !are_strays)) {
    contents.labels =
        Labels::none(fmt::format("{} directly in {}, and not in one sub-folder for each class",
                                 loose == 1 ? "1 image lies" : fmt::format("{} images lie", loose), shown(root)));
    return 0;
  }
  if (loose > 0) contents.passed_over["image beside the class folders"] = loose;
  LabelList labels;
  for (int64_t index = loose; index < files.size(); ++index) labels.add(class_of(index));
  contents.labels = std::move(labels).finish("a class folder is named with a negative number");
  return loose;
}

std::vector<uint32_t> read_as_folder(const FileTable& listed, const fs::path& root, const FormatChoice& formats,
                                     FileTable& images, Contents& contents) {
  check_count(root, listed.size());
  std::vector<uint32_t> places = images_among(listed, formats, contents);
  std::ranges::stable_sort(places, comes_first_in_a_folder, [&](uint32_t place) { return listed.name(place); });
  for (const uint32_t place : places) images.add(listed.name(place), listed.bytes(place));
  const int64_t strays = find_classes(images, root, contents);
  images.drop_first(strays);
  places.erase(places.begin(), places.begin() + strays);
  contents.images = images.size();
  contents.suspects = images.suspects();
  return places;
}

bool has_hidden_part(std::string_view path) {
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.size(), path.find('/', start));
    if (const std::string_view part = path.substr(start, end - start); part != "." && is_hidden(part)) return true;
  }
  return false;
}

}  // namespace core
