#include "core/hooks/manifest/instance.hpp"

namespace core {
namespace {

Wiring read_wiring(const Instance& instance, const Node& node, Node& written, Problems& problems) {
  const Section section{"plugins." + instance.name + ".wiring", wiring_keys(instance.manifest()), {"bind"}};
  const Options options = read_section(section, node, problems);
  Wiring wiring{options.texts("before"),
                options.texts("after"),
                {},
                options.text("on_failure") == "warn",
                options.flag("rehearse"),
                node.origin};

  Section binding{section.path + ".bind", {}};
  for (const HookMethod& method : instance.manifest().requirements) {
    if (!method.is_service())
      binding.keys.push_back({.name = method.name, .type = Type::kText, .fallback = "", .optional = true});
  }
  const Options bound = read_section(binding, node["bind"], problems);
  for (const Key& key : binding.keys) {
    if (bound.has(key.name)) wiring.bind[key.name] = bound.text(key.name);
  }
  if (!node.is_null()) written.set("wiring", options.written()).set("bind", bound.written());
  return wiring;
}

}  // namespace

std::vector<Key> wiring_keys(const Manifest& manifest) {
  const auto names = [](const char* name) {
    return Key{.name = name, .type = Type::kText, .fallback = "", .is_list = true};
  };
  return {names("before"),
          names("after"),
          {.name = "on_failure", .type = Type::kText, .fallback = "fail", .words = {"fail", "warn"}},
          {"rehearse", Type::kBool, manifest.external != External::kSkip ? "true" : "false"}};
}

Node laid_over(Node base, const Node& top) {
  if (!top.is_null()) overlay(base, top);
  base.origin = top.origin;
  return base;
}

Instance make_instance(const std::string& name, HookFile file, const Node& given, Problems& problems) {
  const Node node = file.packing ? laid_over(file.packing->options, given) : given;
  Options options = read_section({"plugins." + name, file.manifest.keys(), {"use", "wiring"}}, node, problems);
  Instance instance{name, std::move(file), std::move(options)};
  instance.written = instance.options.written();
  if (instance.file.packing) {
    instance.written.set("use", Node::scalar(instance.file.packing->pinned));
  } else if (!instance.file.is_stock) {
    instance.written.set("use", Node::scalar(instance.file.reference()));
  } else if (instance.file.path.stem() != name) {
    instance.written.set("use", Node::scalar(instance.file.path.stem()));
  }
  instance.wiring = read_wiring(instance, node["wiring"], instance.written, problems);
  return instance;
}

}  // namespace core
