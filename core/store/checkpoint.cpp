#include "core/store/checkpoint.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <fstream>
#include <iomanip>

#include "core/base/digest.hpp"

namespace core {
namespace {

constexpr const char* kRecord = "checkpoint.json";
constexpr const char* kSums = "SHA256SUMS";
constexpr std::array<const char*, 3> kTensorFiles = {"model.safetensors", "optimizer.safetensors", "hooks.safetensors"};
constexpr std::string_view kStatePrefix = "state.";
constexpr size_t kMaxRecordBytes = size_t{256} << 20;

size_t file_for(const std::string& tensor) {
  if (tensor.starts_with("parameters.") || tensor.starts_with("buffers.")) return 0;
  return tensor.starts_with("optimizer.") ? 1 : 2;
}

// As sha256sum writes it.
std::string sum_line(std::string_view name, const std::string& digest) {
  return fmt::format("{}  {}\n", digest.substr(digest.find(':') + 1), name);
}

std::string write_and_digest(const fs::path& path, const Writer& writer) {
  return digest_of_stream([&](const Sink& digest) {
    stream_to_file(path, [&](const Sink& file) {
      writer([&](std::string_view part) {
        digest(part);
        file(part);
      });
    });
  });
}

void read_files(Checkpoint& checkpoint, const char*& reading) {
  const std::string sums = read_file(checkpoint.folder / (reading = kSums), 1 << 16);
  const auto verify = [&](std::string_view bytes) {
    if (sums.find(sum_line(reading, digest_of({bytes}))) == std::string::npos)
      throw std::runtime_error("it does not match its checksum");
  };
  const std::string record = read_file(checkpoint.folder / (reading = kRecord), kMaxRecordBytes);
  verify(record);
  checkpoint.record = decode_record(record);
  for (const char* name : kTensorFiles) {
    const auto file = std::make_shared<MappedFile>(checkpoint.folder / (reading = name));
    verify(file->bytes());
    SafeTensors content = decode_safetensors(file->bytes());
    checkpoint.files.push_back(file);
    checkpoint.content.tensors.merge(content.tensors);
    for (const auto& [key, blob] : content.blobs) {
      if (key.starts_with(kStatePrefix)) checkpoint.content.blobs[key.substr(kStatePrefix.size())] = blob;
    }
  }
}

}  // namespace

CheckpointFiles encode_checkpoint(const CheckpointRecord& record, const SafeTensors& content, const Fetch& fetch) {
  std::array<SafeTensors, kTensorFiles.size()> parts;
  for (const auto& [name, tensor] : content.tensors) parts.at(file_for(name)).tensors[name] = tensor;
  for (const auto& [instance, blob] : content.blobs) parts.back().blobs[std::string(kStatePrefix) + instance] = blob;
  CheckpointFiles files = {{kRecord, [text = encode_record(record)](const Sink& sink) { sink(text); }}};
  for (size_t i = 0; i < parts.size(); ++i)
    files[kTensorFiles.at(i)] = [part = std::move(parts.at(i)), fetch](const Sink& sink) {
      stream_safetensors(part, fetch, sink);
    };
  return files;
}

CheckpointFiles copy_of(const CheckpointFiles& files) {
  CheckpointFiles copies;
  for (const auto& [name, writer] : files) {
    std::vector<std::string> parts;
    writer([&](std::string_view part) { parts.emplace_back(part); });
    copies[name] = [parts = std::move(parts)](const Sink& sink) {
      for (const std::string& part : parts) sink(part);
    };
  }
  return copies;
}

void write_checkpoint(const fs::path& folder, const CheckpointFiles& files) {
  const fs::path draft = draft_of(folder);
  try {
    make_folder(draft);
    std::string sums;
    for (const auto& [name, writer] : files) sums += sum_line(name, write_and_digest(draft / name, writer));
    write_file(draft / kSums, {sums});
    put_in_place(draft, folder);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

Checkpoint read_checkpoint(const fs::path& folder) {
  Checkpoint checkpoint{folder, {}, {}, {}};
  const char* reading = "";
  try {
    read_files(checkpoint, reading);
  } catch (const NewerFormat& error) {
    throw Refusal(Problem{fmt::format("checkpoint {}: {}", shown(folder), error.what()), "upgrade ssl-run"});
  } catch (const std::exception& error) {
    throw Damaged(Problem{fmt::format("checkpoint {} is damaged in {}: {}", shown(folder), reading, error.what()),
                          "copy it again, or name another checkpoint"});
  }
  return checkpoint;
}

std::optional<int64_t> step_in_name(const fs::path& path) {
  constexpr std::string_view kPrefix = "step-";
  const std::string name = path.filename();
  int64_t step = 0;
  if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
  return name == fmt::format("{}{}", kPrefix, step) ? std::optional(step) : std::nullopt;
}

fs::path target_of_label(const fs::path& label) {
  std::error_code other;
  if (fs::is_symlink(label, other)) return fs::read_symlink(label, other).filename();
  std::string name;
  if (fs::is_regular_file(label, other)) std::ifstream(label) >> std::setw(32) >> name;
  return step_in_name(name) ? fs::path(name).filename() : fs::path();
}

int64_t step_of(const fs::path& checkpoint) {
  if (const std::optional<int64_t> step = step_in_name(checkpoint)) return *step;
  try {
    return decode_record(read_file(checkpoint / kRecord, kMaxRecordBytes)).position.step;
  } catch (const std::exception&) {
    return -1;
  }
}

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::map<int64_t, fs::path, std::greater<>> by_step;
  std::error_code absent;
  for (const fs::path& path : fs::directory_iterator(folder, absent)) {
    if (const std::optional<int64_t> step = step_in_name(path)) by_step[*step] = path;
  }
  if (fs::is_directory(fs::symlink_status(folder / "last", absent)))
    by_step.emplace(step_of(folder / "last"), folder / "last");
  std::vector<fs::path> paths;
  paths.reserve(by_step.size());
  for (const auto& [step, path] : by_step) paths.push_back(path);
  return paths;
}

Checkpoint find_checkpoint(const fs::path& path) {
  std::error_code absent;
  if (fs::is_regular_file(path, absent) && !target_of_label(path).empty())
    return read_checkpoint(fs::canonical(path).replace_filename(target_of_label(path)));
  if (fs::exists(path / kRecord, absent) || fs::exists(path / kSums, absent))
    return read_checkpoint(fs::canonical(path));
  for (const fs::path& folder : {path / "checkpoints", path}) {
    if (const auto all = list_checkpoints(folder); !all.empty()) return read_checkpoint(fs::canonical(all.front()));
  }
  throw Refusal(Problem{fmt::format("{} {}, expected a checkpoint or an output folder with one", shown(path),
                                    fs::exists(path, absent) ? "holds no checkpoint" : "does not exist"),
                        "name a folder such as runs/quickstart or runs/quickstart/checkpoints/last"});
}

}  // namespace core
