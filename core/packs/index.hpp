// pack.yaml, the one file of a pack that is signed. docs/internals/pack-format.md has its keys.
#pragma once

#include "core/base/text.hpp"
#include "core/config/node.hpp"

namespace core::packs {

constexpr int64_t kFormat = 1;
constexpr size_t kMaxHooksInPack = 128;

struct IndexEntry {
  std::string name;  // the hook's
  std::string version;
  int64_t size = 0;
  std::string digest;
  Names libraries;
  Node options;  // a mapping, laid over the manifest's defaults
  Node vetting;  // a mapping from each check to its result

  std::string file() const { return name + ".so"; }
};

struct Index {
  std::string name;
  std::string version;
  std::string platform;
  int64_t abi = 0;
  std::string glibc;  // the oldest that all hooks run with; empty for any
  std::string vetted_by;
  std::vector<IndexEntry> hooks;

  std::string label() const { return name + "@" + version; }
};

// Refuses an index with any fault, and names all of them. `subject` stands for the file in messages.
Index parse_index(const std::string& text, const std::string& subject);

std::string to_text(const Index& index);

// Such as linux-x86_64.
std::string this_platform();

}  // namespace core::packs
