// pack.yaml, the one file of a pack that is signed. docs/internals/pack-format.md has its keys.
#pragma once

#include "core/base/text.hpp"
#include "core/config/node.hpp"

namespace core::packs {

// The newest. A pack is written in the oldest that holds it: 2 has data files, and 3 hooks in Python.
constexpr int64_t kFormat = 3;
constexpr size_t kMaxHooksInPack = 128;

constexpr const char* kAnyPlatform = "any";  // that of a pack without hooks
constexpr const char* kFileNameRule =
    "up to 255 characters, in parts of up to 64 letters, digits and _-+. that start with no dot";

struct IndexEntry {
  std::string name;  // the hook's
  std::string version;
  int64_t size = 0;
  std::string digest;
  Names libraries;
  Node options;  // a mapping, laid over the manifest's defaults
  Node vetting;  // a mapping from each check to its result
  bool is_python = false;

  std::string file() const { return name + (is_python ? ".py" : ".so"); }
};

// A data file or a config.
struct DataEntry {
  std::string name;  // a relative path
  int64_t size = 0;
  std::string digest;
  bool is_config = false;
};

struct Index {
  std::string name;
  std::string version;
  std::string platform;
  int64_t abi = 0;
  std::string glibc;  // the oldest that all hooks run with; empty for any
  std::string vetted_by;
  std::vector<IndexEntry> hooks;
  std::vector<DataEntry> files{};

  std::string label() const { return name + "@" + version; }

  // Null if it has no such file.
  const DataEntry* find(const std::string& file) const;

  // Whether it has such a file, or files in such a folder.
  bool holds(const std::string& path) const;

  // Of its configs, or of its other files.
  Names names_of_files(bool configs) const;
};

bool is_file_name(const std::string& text);

// Refuses an index with any fault, and names all of them. `subject` stands for the file in messages.
Index parse_index(const std::string& text, const std::string& subject);

std::string to_text(const Index& index);

// Such as linux-x86_64.
std::string this_platform();

}  // namespace core::packs
