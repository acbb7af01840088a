#include "core/config/data_section.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/url.hpp"
#include "core/config/key_kinds.hpp"
#include "core/config/layers.hpp"
#include "core/config/sections.hpp"

namespace core {
namespace {

constexpr double kLargestPixel = 1e19;
constexpr double kMostShuffled = 2147483647;

// "columns", of "columns.label". A key without a dot is its own.
std::string outer_name(const std::string& name) { return name.substr(0, name.find('.')); }

// It has no value unless it is set. So a run that does not use it stores what it did before there was such a key.
Key unset_by_default(Key key, std::string help) {
  key.fallback.clear();
  key.optional = true;
  return with_help(std::move(key), std::move(help));
}

void check_range_rises(const Options& data, Problems& problems) {
  if (!data.has("range") || data.numbers("range")[0] < data.numbers("range")[1]) return;
  problems.push_back({data["range"].origin.prefix() + "data.range does not rise, expected [black, white]",
                      "put the lower number first, as in [0, 4095]"});
}

void check_windows(const Options& data, Problems& problems) {
  const Setting& centers = data["window.center"];
  const Setting& widths = data["window.width"];
  if (centers.items.size() == widths.items.size()) {
    for (size_t i = 0; i < centers.items.size(); ++i) {
      const double center = std::get<double>(centers.items[i]);
      if (center + (std::get<double>(widths.items[i]) / 2) > center) continue;
      problems.push_back(
          {widths.origin.prefix() + "data.window has a width that is lost in rounding beside its center", "widen it"});
    }
    return;
  }
  problems.push_back(
      {fmt::format("{}data.window has {} and {}, expected as many of each",
                   (centers.items.empty() ? widths : centers).origin.prefix(),
                   counted(std::ssize(centers.items), "center"), counted(std::ssize(widths.items), "width")),
       "write it as in window: {center: [40, -600], width: [400, 1500]}"});
}

void check_clip(const Options& data, Problems& problems) {
  if (data.has("clip.percentiles") && data.numbers("clip.percentiles")[0] >= data.numbers("clip.percentiles")[1]) {
    problems.push_back(
        {data["clip.percentiles"].origin.prefix() + "data.clip.percentiles does not rise, expected [black, white]",
         "put the lower number first, as in [1, 99]"});
  } else if (data.has("clip.per_band") && !data.has("clip.percentiles")) {
    problems.push_back({data["clip.per_band"].origin.prefix() + "data.clip has no percentiles, expected two",
                        "write it as in clip: {percentiles: [1, 99], per_band: true}"});
  }
}

void check_one_scale(const Options& data, Problems& problems) {
  Names set = {"range", "window", "window.center", "clip.percentiles"};
  std::erase_if(set, [&](const std::string& key) { return !data.has(key); });
  if (set.size() < 2) return;
  const std::string first = outer_name(set[0]);
  problems.push_back({fmt::format("{}data.{} and data.{} both say which values are black and white, expected only one",
                                  data[set[1]].origin.prefix(), first, outer_name(set[1])),
                      fmt::format("remove one, or clear it as in --set data.{}=", first)});
}

// Reads `keys` from the data section, in which a dotted name is a key of a mapping of its own. A mapping in which
// nothing is set stays out of `written`, so that a run which does not use it stores what it did before there was one.
// A name that is both a key and a mapping is read as whichever it is written as.
Options read_data_keys(const Node& node, const std::vector<Key>& keys, const Names& paths, Node& written,
                       Problems& problems) {
  const size_t problems_before = problems.size();
  Section section{"data", {}, {}, paths};
  std::map<std::string, std::vector<Key>> nested;
  for (Key key : keys) {
    const std::string outer = outer_name(key.name);
    const bool is_nested = outer != key.name;
    if (is_nested) key.name.erase(0, outer.size() + 1);
    (is_nested ? nested[outer] : section.keys).push_back(std::move(key));
  }
  Node flat = node;
  for (const std::string& outer : keys_of(nested)) {
    if (std::ranges::count(section.keys, outer, &Key::name) == 0) section.read_elsewhere.push_back(outer);
    if (node[outer].is_map()) flat.erase(outer);
  }
  const Options plain = read_section(section, flat, problems);
  check_range_rises(plain, problems);
  written = plain.written();
  std::vector<Setting> settings;
  settings.reserve(keys.size());
  for (const Key& key : section.keys) settings.push_back(plain[key.name]);
  for (const auto& [outer, inner_keys] : nested) {
    const bool is_plain = std::ranges::count(section.read_elsewhere, outer) == 0 && !node[outer].is_map();
    const Options inner = read_section({"data." + outer, inner_keys}, is_plain ? Node{} : node[outer], problems);
    if (!inner.written().children.empty()) written.set(outer, inner.written());
    for (const Key& key : inner_keys) settings.emplace_back(inner[key.name]).name = outer + "." + key.name;
  }
  Options options(std::move(settings));
  // A value that was refused counts as not set, and would be reported again as missing.
  if (problems.size() == problems_before) {
    for (const auto check : {check_windows, check_clip, check_one_scale}) check(options, problems);
  }
  return options;
}

// One source stays a scalar, and several become a list.
Node sources_in(const Node& given, const std::string& key, Problems& problems) {
  Node all = Node::list();
  all.origin = given.origin;
  for (const Node& item : given.is_list() ? given.children : std::vector{given}) {
    if (!item.is_scalar()) return given;
    for (const std::string& path : split_sources(item.text, item.origin.folder())) {
      if (may_hold_secret(path)) problems.push_back(secret_in_url(key));
      all.children.emplace_back(item).text = may_hold_secret(path) ? "" : path;
    }
  }
  return all.children.size() == 1 ? all.children[0] : all;
}

}  // namespace

const std::vector<Key>& source_keys() {
  static const std::vector<Key> all = {
      with_help({.name = "columns.path", .type = Type::kText, .fallback = "", .optional = true},
                "The column of a list that holds the paths: its heading, or its number from 1."),
      with_help({.name = "columns.label", .type = Type::kText, .fallback = "", .optional = true},
                "The column of a list that holds the classes: its heading, or its number from 1."),
      unset_by_default(choice("sample_name", {"first_dot", "last_dot"}),
                       "Where the name that the files of a sample in a tar shard share ends."),
      unset_by_default({.name = "label_member", .type = Type::kText, .fallback = ""},
                       "Where a sample in a tar shard has its label: cls, txt, json:FIELD or folder."),
      unset_by_default(count("shuffle_buffer", "", 1, kMostShuffled),
                       "Shuffles the shards, and then so many images at a time, in place of all the images."),
      unset_by_default({.name = "cache.folder", .type = Type::kPath, .fallback = ""},
                       "Where images that are downloaded or unpacked are kept."),
      unset_by_default(number("cache.size_gb", "", 1e-5, 1e9), "The most that that folder holds."),
      unset_by_default(number("retry_s", "", 0, 86400), "For how long a service that fails is asked again."),
      unset_by_default(choice("alpha", {"white", "keep", "drop"}),
                       "Whether an image is composited on white, keeps its alpha as a channel, or drops it."),
      unset_by_default(choice("pages", {"first", "channels"}),
                       "Whether a file gives its first page or frame, or all of them as channels."),
      unset_by_default(choice("tiff_scale", {"ignore", "apply"}),
                       "Whether the scale and the offset that a GeoTIFF declares are applied to its numbers."),
      unset_by_default(
          {.name = "formats",
           .type = Type::kText,
           .fallback = "",
           .words = {"jpeg", "png", "webp", "bmp", "tiff", "gif", "avif", "heic", "jpeg2000", "fits", "dicom", "npy"},
           .is_list = true},
          "The formats of the files in a folder or an archive that count as images."),
      unset_by_default(number("no_data.value", "", -kUnbounded, kUnbounded),
                       "The value that marks a pixel without data, in place of the one that a file declares."),
      unset_by_default({.name = "no_data.fill",
                        .type = Type::kFloat,
                        .fallback = "",
                        .min = -kLargestPixel,
                        .max = kLargestPixel,
                        .words = {"keep"}},
                       "What a pixel without data becomes."),
      unset_by_default(numbers("range", "", -kLargestPixel, kLargestPixel, 2),
                       "The values that stand for black and white in images of more than 8 bits."),
      unset_by_default({.name = "bands", .type = Type::kInt, .fallback = "", .min = 1, .max = 1024, .is_list = true},
                       "The bands that are used, in this order, numbered from 1."),
      unset_by_default(numbers("clip.percentiles", "", 0, 100, 2),
                       "The percentiles of each image's values that become black and white."),
      unset_by_default(flag("clip.per_band", false), "Whether each band has percentiles of its own."),
      unset_by_default(choice("window", {"file"}), "Uses the window that each file declares."),
      unset_by_default(numbers("window.center", "", -kLargestPixel, kLargestPixel, 0),
                       "The value in the middle of each window."),
      unset_by_default(numbers("window.width", "", 1e-30, kLargestPixel, 0),
                       "How far apart black and white are in each window."),
      unset_by_default(number("asinh", "", 1e-12, 1e6), "Where an asinh stretch turns from linear to logarithmic."),
      unset_by_default(count("tile_size", "", 8, 16384), "Cuts each image into squares of this side, each a sample."),
      unset_by_default(choice("jpeg_decoding", {"exact", "fast"}),
                       "Whether a large JPEG is decoded from only as much detail as its views can show."),
  };
  return all;
}

Options source_options(const Names& assignments) {
  Problems problems;
  Node config = Node::map();
  for (const std::string& assignment : assignments) apply_set(config, assignment, problems);
  read_section({"", {}, {"data"}}, config, problems);
  Node written;
  Options options = read_data_keys(config["data"], source_keys(), {}, written, problems);
  refuse_if_any(problems);
  return options;
}

const std::vector<Key>& data_keys() {
  static const std::vector<Key> all = {
      {.name = "train", .type = Type::kPath, .fallback = "", .required = true},
      {.name = "test", .type = Type::kPath, .fallback = "", .optional = true},
      {.name = "eval_train", .type = Type::kPath, .fallback = "", .optional = true},
      unset_by_default(number("holdout", "", 0.001, 0.9), ""),
      unset_by_default(numbers("normalize.mean", "", -1e6, 1e6, 0), ""),
      unset_by_default(numbers("normalize.std", "", 1e-6, 1e6, 0), ""),
      unset_by_default(choice("kind", {"photo", "medical", "microscopy", "satellite", "sky"}), ""),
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
  std::vector<Key> keys = data_keys();
  keys.insert(keys.end(), source_keys().begin(), source_keys().end());
  for (Key& key : keys) {
    if (key.type != Type::kPath || node[key.name].is_null()) continue;
    const Node sources = sources_in(node[key.name], "data." + key.name, reading.problems);
    node.set(key.name, sources);
    key.is_list = sources.is_list() && !sources.children.empty();
  }
  Node written;
  reading.settings.data = read_data_keys(node, keys, reading.paths, written, reading.problems);
  reading.settings.written.set("data", written);
}

Names split_sources(const std::string& path, const fs::path& folder) {
  if (std::error_code absent; path.find("::") == std::string::npos || fs::exists(resolve_path(path, folder), absent))
    return {path};
  Names parts = {""};
  bool is_in_brackets = false;  // as an IPv6 address is
  for (size_t at = 0; at < path.size(); ++at) {
    is_in_brackets = path[at] == '[' || (is_in_brackets && path[at] != ']');
    if (!is_in_brackets && path.compare(at, 2, "::") == 0) {
      parts.emplace_back();
      ++at;
    } else {
      parts.back() += path[at];
    }
  }
  return parts;
}

Problem secret_in_url(const std::string& subject) {
  return {subject + " has a password or a query in its URL, expected neither, since a run stores its config",
          "for a bucket, write s3://BUCKET/PATH and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a web server, "
          "put the password in ~/.netrc"};
}

bool skips_bad_images(const Settings& settings) { return settings.data.text("on_bad_image") == "skip"; }

}  // namespace core
