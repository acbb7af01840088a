#include "core/data/sources/tar_samples.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/data/sources/class_folders.hpp"

namespace core {
namespace {

constexpr int64_t kMaxLabelBytes = 256;
constexpr int64_t kMaxJsonMemberBytes = 1 << 20;

// A name that has dots is first looked for as it stands, and then as a path.
const Json* field_in(const Json& object, const std::string& name) {
  if (!object.is_object()) return nullptr;
  if (object.contains(name)) return &object[name];
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (lower_case(key) == lower_case(name)) return &value;
  }
  const size_t dot = name.find('.');
  const Json* outer = dot == std::string::npos ? nullptr : field_in(object, name.substr(0, dot));
  return outer != nullptr ? field_in(*outer, name.substr(dot + 1)) : nullptr;
}

std::string label_in_json(std::string_view text, const std::string& field) {
  try {
    const Json sample = parse_json(text);
    const Json* value = field_in(sample, field);
    if (value == nullptr || value->is_null() || value->is_structured()) return "";
    return value->is_string() ? value->get<std::string>() : value->dump();
  } catch (const std::exception&) {
    return "";
  }
}

class SampleReader {
 public:
  SampleReader(const ReadAt& read, const SampleRules& rules) : read_(read), rules_(rules) {}

  void add(const TarMember& member) {
    if (has_hidden_part(member.name) || !member.is_file) {
      ++others_.passed_over[member.is_file ? "hidden" : "link or special file"];
      return;
    }
    const std::string_view key = key_of(member.name);
    if (key != sample_.key) start_sample(key);
    add_to_sample(member, member.name.substr(key.size()));
  }

  ShardIndex finish() && {
    start_sample("");
    index_.passed_over = others_.passed_over;
    return std::move(index_);
  }

 private:
  struct Sample {
    std::string key;
    std::optional<std::string> image{};           // what lies between the key and its extension
    std::map<std::string, std::string> labels{};  // by the same

    // Beside "a.1.jpg", that is "a.cls", or else "a.1.cls".
    std::string label() const {
      const auto found = labels.contains("") ? labels.begin() : labels.find(*image);
      return found != labels.end() ? found->second : "";
    }
  };

  // Where the ending of a label's file starts.
  std::optional<size_t> label_ending_in(std::string_view name) const {
    const std::string lower = lower_case(std::string(name));
    const std::string& ending = rules_.extension;
    const bool is_label = !ending.empty() && (lower.ends_with(ending) || lower.ends_with(ending + ".txt"));
    return is_label ? std::optional(lower.rfind(ending)) : std::nullopt;
  }

  std::string_view key_of(std::string_view name) const {
    const size_t first_dot = name.find('.', name.rfind('/') + 1);
    if (!rules_.ends_at_last_dot || first_dot == std::string_view::npos) return name.substr(0, first_dot);
    return name.substr(0, label_ending_in(name).value_or(name.rfind('.')));
  }

  void start_sample(std::string_view key) {
    if (sample_.image) {
      const std::string folder = fs::path(sample_.key).parent_path().filename();
      index_.labels.push_back(!rules_.extension.empty() ? sample_.label() : folder == "." ? "" : folder);
    }
    const bool is_matched = sample_.image && (sample_.labels.contains("") || sample_.labels.contains(*sample_.image));
    if (!sample_.labels.empty() && !is_matched) index_.notes.emplace(kStrayLabel, sample_.key);
    sample_ = {std::string(key)};
  }

  std::string label_in(const TarMember& member) const {
    std::string_view text = read_(member.offset, member.bytes);
    if (!rules_.field.empty()) return label_in_json(text, rules_.field);
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    return std::string(text.substr(0, text.find_last_not_of(" \r\n") + 1));
  }

  void add_to_sample(const TarMember& member, std::string_view suffix) {
    const int64_t most = rules_.field.empty() ? kMaxLabelBytes : kMaxJsonMemberBytes;
    if (const std::optional<size_t> ending = label_ending_in(suffix); ending && member.bytes <= most) {
      sample_.labels[std::string(suffix.substr(0, *ending))] = label_in(member);
    } else if (!rules_.formats.takes_name(suffix)) {
      pass_over_file(suffix, others_);
      const std::string extension = extension_of(suffix);
      if (extension == ".json" || extension == ".txt")
        index_.notes.emplace(kOtherLabelMember, extension == ".json" ? "json:FIELD" : "txt");
    } else {
      add_image(member, suffix);
    }
  }

  // One in a format of the first release comes before any other, so that such shards give the images that they did.
  void add_image(const TarMember& member, std::string_view suffix) {
    if (sample_.image) {
      const bool replaces = has_first_extension(suffix) && !has_first_extension(index_.names.back());
      ++others_.passed_over[kFurtherImage];
      index_.notes.emplace(kFirstFurtherImage, replaces ? index_.names.back() : std::string(member.name));
      if (!replaces) return;
      index_.names.pop_back();
      index_.offsets.pop_back();
      index_.sizes.pop_back();
    }
    sample_.image = suffix.substr(0, suffix.rfind('.'));
    index_.names.emplace_back(member.name);
    index_.offsets.push_back(member.offset);
    index_.sizes.push_back(member.bytes);
  }

  const ReadAt& read_;
  const SampleRules& rules_;
  Sample sample_;
  Contents others_;
  ShardIndex index_;
};

}  // namespace

SampleRules::SampleRules(const Options& options)
    : formats(options), ends_at_last_dot(options.has("sample_name") && options.text("sample_name") == "last_dot") {
  if (!options.has("label_member")) return;
  const std::string& given = options.text("label_member");
  const size_t colon = given.find(':');
  const std::string name = lower_case(given.substr(0, colon).substr(given.starts_with('.') ? 1 : 0));
  if (colon != std::string::npos) field = given.substr(colon + 1);
  extension = name == "folder" ? "" : "." + name;
  if (is_name(name, ".-") && name.ends_with("json") != field.empty()) return;
  throw Refusal(Problem{fmt::format("data.label_member is {}, expected an extension such as cls or txt, json:FIELD, or "
                                    "folder",
                                    in_quotes(given)),
                        "correct it, as in json:label"});
}

std::string SampleRules::described() const {
  return fmt::format("{} {} {} {}", formats.bits(), ends_at_last_dot, extension, field);
}

std::string SampleRules::lacks() const {
  if (extension.empty()) return "lies in no folder";
  if (field.empty()) return fmt::format("has no {} member beside it", extension);
  return fmt::format("has no {} member beside it with a name or a number in the field {}", extension, in_quotes(field));
}

ShardIndex index_tar(const fs::path& path, int64_t size, const ReadAt& read, const SampleRules& rules) {
  SampleReader reader(read, rules);
  list_tar(path, size, read, [&](const TarMember& member) { reader.add(member); });
  return std::move(reader).finish();
}

}  // namespace core
