#include "core/config/key_kinds.hpp"
#include "core/config/sections.hpp"

namespace core {

const std::vector<Key>& data_keys() {
  static const std::vector<Key> all = {{.name = "train", .type = Type::kPath, .fallback = "", .required = true},
                                       {.name = "test", .type = Type::kPath, .fallback = "", .optional = true},
                                       count("image_size", "auto", 1, kMaxViewSize, {"auto"}),
                                       count("channels", "auto", 1, 1024, {"auto"}),
                                       count("workers", "auto", 0, 256, {"auto"}),
                                       choice("on_bad_image", {"fail", "skip"}),
                                       number("eval_crop", "1", 0.01, 1)};
  return all;
}

void read_data(const Reading& reading) {
  Node node = reading.config["data"];
  if (node.is_null()) node.origin = reading.config.origin;
  Section section{"data", data_keys(), {}, reading.paths};
  for (Key& key : section.keys) {
    if (key.type == Type::kPath && is_named_data(node[key.name].text)) key.type = Type::kText;
  }
  reading.settings.data = read_section(section, node, reading.problems);
  reading.settings.written.set("data", reading.settings.data.written());
}

bool is_named_data(std::string_view path) { return path.starts_with("fashion-mnist:"); }

bool skips_bad_images(const Settings& settings) { return settings.data.text("on_bad_image") == "skip"; }

}  // namespace core
