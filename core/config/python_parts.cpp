#include "core/config/python_parts.hpp"

#include <algorithm>

#include "core/base/python.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

Key target_key(std::string name, std::string help) {
  return with_help({.name = std::move(name), .type = Type::kPath, .fallback = "", .required = true}, std::move(help));
}

Key args_key(const std::string& receiver) {
  return with_help({.name = "args", .type = Type::kText, .fallback = "", .is_list = true},
                   "Keyword arguments for " + receiver + ", each as `name=value`.");
}

std::optional<PythonPart> python_part(const Component& component) {
  if (component.name != "python" && component.name != "timm") return std::nullopt;
  const Options& options = component.options;
  const bool is_operation = component.section.empty();
  const std::string key = component.name == "timm" ? "model" : is_operation ? "function" : "factory";
  return PythonPart{
      options[key].origin.prefix() + (is_operation ? "method.views.python" : component.section) + "." + key,
      key != "model" && options.has(key) ? options.text(key) : "", options.texts("args")};
}

std::vector<PythonPart> python_parts(const Settings& settings) {
  std::vector<PythonPart> parts;
  const auto add = [&](const Component& component) {
    const std::optional<PythonPart> part = python_part(component);
    if (part && std::ranges::count(parts, *part) == 0) parts.push_back(*part);
  };
  add(settings.trunk);
  add(settings.method);
  if (settings.teacher) add(*settings.teacher);
  for (const View& view : settings.views) std::ranges::for_each(view.operations, add);
  return parts;
}

bool has_python_operation(const View& view) {
  return std::ranges::count(view.operations, kPythonOperation, &Component::name) > 0;
}

void check_python_parts(const std::vector<PythonPart>& parts, Problems& problems) {
  if (parts.empty()) return;
  Json list = Json::array();
  for (const auto& [subject, target, args] : parts)
    list.push_back({{"subject", subject}, {"target", target}, {"args", args}});
  collect(problems, [&] { ask_python({{"do", "check_parts"}, {"parts", list}}); });
}

}  // namespace core
