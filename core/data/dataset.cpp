#include "core/data/dataset.hpp"

#include <fmt/format.h>

#include "core/config/settings.hpp"
#include "core/data/idx.hpp"
#include "core/files/places.hpp"

namespace core {
namespace {

fs::path find_named(const std::string& name, const std::string& subject) {
  const Names known = {"fashion-mnist:train", "fashion-mnist:test"};
  if (name != known[0] && name != known[1]) {
    throw Refusal(
        Problem{fmt::format("{} is {}, expected a path or one of {}", subject, in_quotes(name), listed(known)),
                "correct the name", closest_note(name, known)});
  }
  const std::string file = name == known[0] ? "train-images-idx3-ubyte" : "t10k-images-idx3-ubyte";
  const fs::path cached = cache_folder() / "data/fashion-mnist" / file;
  for (const fs::path& path : {cached, fs::path("/usr/share/datasets/fashion-mnist") / (file + ".gz")}) {
    std::error_code unreadable;
    if (fs::exists(path, unreadable)) return path;
  }
  throw Refusal(
      Problem{fmt::format("{} is {}, which has not been fetched into {}", subject, name, shown(cached.parent_path())),
              "run " + shell_word(shown(install_root() / "share/sslrun/fetch-fashion-mnist"))});
}

}  // namespace

std::unique_ptr<Dataset> open_dataset(const Setting& setting) {
  const std::string subject = setting.origin.prefix() + "data." + setting.name;
  const auto& text = std::get<std::string>(setting.items.at(0));
  return open_idx(is_named_data(text) ? find_named(text, subject) : fs::path(text), subject);
}

}  // namespace core
