#include "core/store/export.hpp"

#include <fmt/format.h>

#include "core/inference/loading_code.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {

int export_trunk(const Arguments& arguments) {
  core::Problems problems;
  const core::fs::path file = output_file(arguments, {"a safetensors file"}, problems);
  core::refuse_if_any(problems);
  const core::Checkpoint checkpoint = core::find_checkpoint(core::resolve_path(arguments.subject(), {}));
  const core::SafeTensors trunk = core::trunk_of(checkpoint, arguments.one("from"));
  core::make_folder(file.parent_path());
  core::write_file(file, {core::encode_safetensors(trunk)});
  print(fmt::format("wrote {}: {} of the trunk in {}", core::shown(file),
                    core::counted(std::ssize(trunk.tensors), "tensor"), core::shown(checkpoint.folder)));
  if (const std::string extension = file.extension(); !extension.empty() && extension != ".safetensors")
    core::tell(fmt::format("warning: it is a safetensors file, though its name ends in {}", extension));
  print(core::expected_inputs(checkpoint));
  const core::Names code = core::loading_code(checkpoint, trunk, core::shown(file));
  if (!code.empty()) print("to load it in Python:");
  for (const std::string& line : code) print("  " + line);
  return kDone;
}

}  // namespace cli
