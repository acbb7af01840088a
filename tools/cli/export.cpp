#include "core/store/export.hpp"

#include <fmt/format.h>

#include "tools/cli/commands.hpp"

namespace cli {

int export_trunk(const Arguments& arguments) {
  if (arguments.to.empty()) {
    throw core::Refusal(core::Problem{"--to is missing, expected the file to write", "add --to trunk.safetensors"});
  }
  const core::fs::path file = core::resolve_path(arguments.to, {});
  if (core::fs::exists(file) && !arguments.request.overwrite) {
    throw core::Refusal(core::Problem{fmt::format("--to: {} exists already", core::shown(file)),
                                      "name another file, or add --overwrite"});
  }
  const core::Checkpoint checkpoint = core::find_checkpoint(core::resolve_path(arguments.subject, {}));
  const core::SafeTensors trunk = core::trunk_of(checkpoint, arguments.from);
  core::make_folder(file.parent_path());
  core::write_file(file, {core::encode_safetensors(trunk)});
  print(fmt::format("wrote {}: {} of the trunk in {}", core::shown(file),
                    core::counted(std::ssize(trunk.tensors), "tensor"), core::shown(checkpoint.folder)));
  return kDone;
}

}  // namespace cli
