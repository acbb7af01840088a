#include "core/hooks/manifest/manifest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace core {
namespace {

constexpr std::string_view kMend = "mend the hook's declaration, and build it again";

struct Entry {
  std::string key;
  std::string value;
  bool needed = false;  // a reader that does not know it must refuse the hook
  std::map<std::string, Entry> attributes{};

  // Removes it, so that what is left at the end is what this reader does not know.
  std::optional<std::string> take(const std::string& attribute) {
    auto node = attributes.extract(attribute);
    return node ? std::optional(std::move(node.mapped().value)) : std::nullopt;
  }
};

struct OptionType {
  std::string_view name;
  Type type;
  bool is_list;
  Role role;
};

constexpr OptionType kOptionTypes[] = {
    {"bool", Type::kBool, false, Role::kValue},
    {"i64", Type::kInt, false, Role::kValue},
    {"f64", Type::kFloat, false, Role::kValue},
    {"str", Type::kText, false, Role::kValue},
    {"path", Type::kPath, false, Role::kValue},
    {"secret", Type::kSecret, false, Role::kValue},
    {"i64_list", Type::kInt, true, Role::kValue},
    {"f64_list", Type::kFloat, true, Role::kValue},
    {"str_list", Type::kText, true, Role::kValue},
    {"path_list", Type::kPath, true, Role::kValue},
    {"reads", Type::kText, false, Role::kReads},
    {"writes", Type::kText, false, Role::kWrites},
    {"knob", Type::kText, false, Role::kKnob},
    {"tensors", Type::kText, true, Role::kTensors},
    {"copies", Type::kText, true, Role::kCopies},
    {"mutable_tensors", Type::kText, true, Role::kMutableTensors},
    {"writes_each", Type::kText, false, Role::kWritesEach},
    {"parameter", Type::kText, true, Role::kParameter},
    {"modules", Type::kText, true, Role::kModules},
};

class Parser {
 public:
  explicit Parser(const std::string& subject) : subject_(subject) {}

  Manifest parse(std::string_view text) {
    std::vector<Entry> entries = split(text);
    read_abi(entries);
    for (Entry& entry : entries) {
      read(entry);
      for (const auto& [name, attribute] : entry.attributes) pass_over(attribute);
    }
    for (const OptionSpec& option : manifest_.options) {
      if (option.role == Role::kWritesEach) check_members(option);
    }
    if (!is_name(manifest_.name, "-")) {
      fault(fmt::format("its name is {}, expected 1 to 64 letters, digits, _ or -", in_quotes(manifest_.name)));
    }
    if (!is_name(manifest_.version, ".-+")) {
      fault(fmt::format("its version is {}, expected one such as 1.0.0", in_quotes(manifest_.version)));
    }
    refuse_if_any(problems_);
    return std::move(manifest_);
  }

 private:
  void fault(const std::string& text, std::string_view fix = kMend, Names notes = {}) {
    problems_.push_back({fmt::format("{}: {}", subject_, text), std::string(fix), std::move(notes)});
  }

  [[noreturn]] void refuse(const std::string& text, std::string_view fix = kMend) {
    fault(text, fix);
    throw Refusal(problems_);
  }

  std::vector<Entry> split(std::string_view text) {
    if (text.size() > kMaxManifestBytes) {
      refuse(fmt::format("its manifest has {} bytes, past the limit of {}", text.size(), kMaxManifestBytes));
    }
    std::vector<Entry> entries;
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\0'));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      if (line.empty()) continue;
      const bool needed = line.starts_with('!');
      line.remove_prefix(needed ? 1 : 0);
      const size_t equals = line.find('=');
      if (equals == std::string::npos || (line.starts_with('.') && entries.empty())) {
        refuse(fmt::format("its manifest has the line {}, expected key=value", in_quotes(line)));
      }
      const Entry entry{std::string(line.substr(0, equals)), std::string(line.substr(equals + 1)), needed};
      if (line.starts_with('.')) {
        entries.back().attributes[entry.key] = entry;
      } else {
        entries.push_back(entry);
      }
      if (entries.size() > kMaxManifestEntries) {
        refuse(fmt::format("its manifest is past the limit of {} entries", kMaxManifestEntries));
      }
    }
    return entries;
  }

  static int64_t version_in(const std::string& text) {
    const double number = parse_number(text).value_or(0);
    return number >= 1 && number <= 1e9 && number == std::floor(number) ? static_cast<int64_t>(number) : 0;
  }

  // First, because nothing else can be trusted to mean the same in a newer version.
  void read_abi(const std::vector<Entry>& entries) {
    const auto abi = std::ranges::find(entries, "abi", &Entry::key);
    manifest_.abi = abi == entries.end() ? 0 : version_in(abi->value);
    if (manifest_.abi == 0) refuse("its manifest has no ABI version, expected a line such as abi=1");
    if (manifest_.abi > SSLRUN_ABI_VERSION) {
      refuse(fmt::format("it needs hook ABI {}, and this ssl-run has ABI {}", manifest_.abi, SSLRUN_ABI_VERSION),
             "upgrade ssl-run, or build the hook against this one's SDK");
    }
  }

  void read(Entry& entry) {
    const std::string& key = entry.key;
    if (key == "on") return read_handler(entry.value);
    if (key == "provides" || key == "requires" || key == "optional") return read_method(entry);
    if (key == "option") return read_option(entry);
    if (key == "output") return read_output(entry.value);
    if (key == "before") return manifest_.before.push_back(entry.value);
    if (key == "after") return manifest_.after.push_back(entry.value);
    const std::map<std::string_view, std::string*> texts = {{"name", &manifest_.name},
                                                            {"version", &manifest_.version},
                                                            {"about", &manifest_.about},
                                                            {"libtorch", &manifest_.libtorch}};
    if (texts.contains(key)) {
      *texts.at(key) = entry.value;
    } else if (key == "state") {
      read_state(entry);
    } else if (key == "external") {
      manifest_.external = entry.value == "rehearse" ? External::kRehearse : External::kSkip;
      if (entry.value != "rehearse" && entry.value != "skip") {
        fault(fmt::format("external is {}, expected skip or rehearse", in_quotes(entry.value)));
      }
    } else if (key == "ranks") {
      read_ranks(entry.value);
    } else if (key == "devices") {
      // Devices that this ssl-run does not know are none that it would show tensors on.
      manifest_.reads_cuda = std::ranges::count(split_commas(entry.value), "cuda") > 0;
    } else if (key != "abi") {
      return pass_over(entry);
    }
    claim("field", key);
  }

  void read_ranks(const std::string& word) {
    const std::map<std::string, Ranks> known = {{"all", Ranks::kAll}, {"each", Ranks::kEach}, {"first", Ranks::kFirst}};
    if (!known.contains(word)) return fault(fmt::format("ranks is {}, expected all, each or first", in_quotes(word)));
    manifest_.declared_ranks = known.at(word);
  }

  void pass_over(const Entry& entry) {
    if (!entry.needed) return;
    fault(fmt::format("it needs the manifest field {}, which this ssl-run does not know", in_quotes(entry.key)),
          "upgrade ssl-run");
  }

  void claim(std::string_view kind, const std::string& name) {
    if (!claimed_.emplace(kind, name).second) fault(fmt::format("it declares the {} {} twice", kind, in_quotes(name)));
  }

  void read_handler(const std::string& name) {
    const auto* found = std::ranges::find(kEventNames, name);
    if (found == kEventNames.end()) {
      const Names known(kEventNames.begin(), kEventNames.end());
      return fault(fmt::format("it handles {}, which is not an event", in_quotes(name)), "use one of: " + listed(known),
                   closest_note(name, known));
    }
    claim("function", name);
    manifest_.events.push_back(static_cast<Event>(found - kEventNames.begin()));
    manifest_.exports.push_back(name);
  }

  void read_method(const Entry& entry) {
    std::optional<HookMethod> method = parse_hook_method(entry.value);
    if (!method) {
      return fault(fmt::format("it declares the method {}, expected one such as name(str, i64) -> none",
                               in_quotes(entry.value)));
    }
    if (entry.key != "provides") {
      method->optional = entry.key == "optional";
      manifest_.imports.push_back({false, manifest_.requirements.size()});
      return manifest_.requirements.push_back(*method);
    }
    if (method->is_service() || method->name.starts_with("on_")) {
      fault(fmt::format("it provides {}, but names that start with host. or on_ belong to the host", method->name));
    }
    claim("function", method->name);
    manifest_.provides.push_back(*method);
    manifest_.exports.push_back(method->name);
  }

  void read_output(const std::string& name) {
    if (!is_name(name, ".-") || name.starts_with('.')) {
      fault(fmt::format("it declares the output {}, expected the name of one entry of the output folder",
                        in_quotes(name)));
    }
    claim("output", name);
    manifest_.outputs.push_back(name);
  }

  void read_state(Entry& entry) {
    const std::string oldest = entry.take(".oldest").value_or(entry.value);
    manifest_.state_version = version_in(entry.value);
    manifest_.oldest_state = version_in(oldest);
    if (manifest_.oldest_state == 0 || manifest_.oldest_state > manifest_.state_version) {
      fault(fmt::format("its state has version {} and reads from {} on, expected whole numbers, 1 <= oldest <= version",
                        in_quotes(entry.value), in_quotes(oldest)));
    }
  }

  template <class T>
  void read_attribute(Entry& entry, const std::string& name, std::optional<T> (*parse)(std::string_view), T& target) {
    const std::optional<std::string> text = entry.take(name);
    if (!text) return;
    const std::optional<T> value = parse(*text);
    target = value.value_or(target);
    if (value) return;
    fault(fmt::format("the option {} has {} {}, expected {}", in_quotes(entry.value), name.substr(1), in_quotes(*text),
                      std::is_same_v<T, bool> ? "true or false" : "a number"));
  }

  void read_option(Entry& entry) {
    const std::string& name = entry.value;
    claim("option", name);
    if (!is_name(name) || name == "use" || name == "wiring") {
      fault(fmt::format("an option is named {}, expected letters, digits and _, and neither use nor wiring",
                        in_quotes(name)));
    }
    const std::string type_name = entry.take(".type").value_or("");
    const auto* type = std::ranges::find(kOptionTypes, type_name, &OptionType::name);
    if (type == std::end(kOptionTypes)) {
      return fault(fmt::format("the option {} has the type {}, expected one of {}", in_quotes(name),
                               in_quotes(type_name), listed(names_of(kOptionTypes, &OptionType::name))));
    }
    OptionSpec option{{name, type->type, entry.take(".default").value_or("")}, type_name, type->role};
    option.help = entry.take(".help").value_or("");
    option.each = entry.take(".each").value_or("");
    option.key.is_list = type->is_list;
    option.key.words = split_commas(entry.take(".choices").value_or(""));
    read_attribute(entry, ".min", parse_number, option.key.min);
    read_attribute(entry, ".max", parse_number, option.key.max);
    read_attribute(entry, ".required", parse_bool, option.key.required);
    read_attribute(entry, ".rare", parse_bool, option.rare);
    if (!option.key.words.empty() && type->type != Type::kText) {
      fault(fmt::format("the option {} is of type {} and has choices, which only text can have", in_quotes(name),
                        type_name));
    }
    check_default(option.key);
    manifest_.imports.push_back({true, manifest_.options.size()});
    manifest_.options.push_back(std::move(option));
  }

  void check_members(const OptionSpec& family) {
    const OptionSpec* source = manifest_.find_option(family.each);
    if (source != nullptr && source->key.is_list && source->role != Role::kParameter && source->key.type != Type::kPath)
      return;
    fault(fmt::format("the option {} has a metric for each of {}, expected an option with modules, tensors or a list",
                      in_quotes(family.key.name), in_quotes(family.each)),
          "name one with .each(\"option\"), or in C with X(EACH, \"option\")");
  }

  // A secret's default may name a variable, which need not be set just to look at the hook.
  void check_default(const Key& key) {
    if (key.required || key.type == Type::kSecret) return;
    Problems wrong;
    read_section({"", {key}}, {}, wrong);
    if (!wrong.empty()) fault(wrong.front().text);
  }

  const std::string& subject_;
  Manifest manifest_;
  Problems problems_;
  std::set<std::pair<std::string_view, std::string>> claimed_;
};

}  // namespace

Names Manifest::event_names() const {
  Names names;
  for (const Event event : events) names.emplace_back(name_of(event));
  return names;
}

bool Manifest::handles(Event event) const { return std::ranges::count(events, event) > 0; }

const OptionSpec* Manifest::find_option(std::string_view option) const {
  const auto found = std::ranges::find_if(options, [&](const OptionSpec& each) { return each.key.name == option; });
  return found != options.end() ? &*found : nullptr;
}

bool Manifest::needs(std::string_view method) const {
  return std::ranges::find(requirements, method, &HookMethod::name) != requirements.end();
}

std::vector<Key> Manifest::keys() const {
  std::vector<Key> all;
  all.reserve(options.size());
  for (const OptionSpec& option : options) all.push_back(option.key);
  return all;
}

Manifest parse_manifest(std::string_view text, const std::string& subject) { return Parser(subject).parse(text); }

}  // namespace core
