#include "core/startup/earlier_config.hpp"

#include "core/config/yaml.hpp"
#include "core/store/checkpoint.hpp"

namespace core {

std::string config_of_checkpoint(fs::path folder) {
  constexpr size_t kMostRecordBytes = size_t{256} << 20;
  for (const fs::path& parent : {folder / "checkpoints", folder}) {
    if (const std::vector<fs::path> all = list_checkpoints(parent); !all.empty()) folder = all.front();
  }
  try {
    return decode_record(read_file(folder / "checkpoint.json", kMostRecordBytes)).config;
  } catch (const std::exception&) {
    return "";
  }
}

Node config_to_resume(const Request& request, const fs::path& out) {
  const bool names_path = !request.resume.empty() && request.resume != "auto" && request.resume != "never";
  std::string text = names_path ? config_of_checkpoint(resolve_path(request.resume, {})) : "";
  if (text.empty() && !request.overwrite && request.resume != "never") text = config_of_checkpoint(out);
  Node config;
  Problems ignored;
  collect(ignored, [&] { config = parse_yaml(text, std::make_shared<const Source>("the earlier config"), ignored); });
  return config;
}

}  // namespace core
