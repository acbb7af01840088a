// One checkpoint's folder. docs/internals/checkpoint-format.md has the format.
#pragma once

#include <memory>

#include "core/base/files.hpp"
#include "core/base/problems.hpp"
#include "core/store/record.hpp"
#include "core/store/safetensors.hpp"

namespace core {

// What writes each file, by its name.
using CheckpointFiles = std::map<std::string, Writer>;

// Blobs are the hooks' own state, by instance. Nothing is read, or fetched, until the files are written.
CheckpointFiles encode_checkpoint(const CheckpointRecord& record, const SafeTensors& content, const Fetch& fetch = {});

// The same files from a copy in memory, which training no longer touches.
CheckpointFiles copy_of(const CheckpointFiles& files);

// The folder appears whole or not at all, and is on the disk when this returns. Throws FileError.
void write_checkpoint(const fs::path& folder, const CheckpointFiles& files);

struct Checkpoint {
  fs::path folder;
  CheckpointRecord record;
  SafeTensors content;
  std::vector<std::shared_ptr<MappedFile>> files;  // that `content` points into
};

// A file is missing, unreadable, or not what its checksum says.
struct Damaged : Refusal {
  using Refusal::Refusal;
};

// Verifies every checksum. Throws Damaged, or a plain Refusal for a newer format.
Checkpoint read_checkpoint(const fs::path& folder);

// The N of a path that ends in step-N.
std::optional<int64_t> step_in_name(const fs::path& path);

// The name of the checkpoint that a label such as checkpoints/last stands for; empty if the path is no label. A label
// is a symbolic link or, on a disk that has none, a small file that holds the name.
fs::path target_of_label(const fs::path& label);

// By its name, or else by its record, unverified; -1 if neither tells.
int64_t step_of(const fs::path& checkpoint);

// The step-N folders in a run's checkpoints/, the newest first. `last` is among them if it is a folder, and the only
// one of its step.
std::vector<fs::path> list_checkpoints(const fs::path& folder);

// `path` is a checkpoint, a label, or an output folder, whose newest checkpoint is meant.
Checkpoint find_checkpoint(const fs::path& path);

}  // namespace core
