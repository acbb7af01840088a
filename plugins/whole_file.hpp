// For hooks that replace a file as the run goes.
#pragma once

#include <cerrno>
#include <cstring>
#include <fstream>

#include <sslrun/hook.hpp>

// Writes a file in the output folder. A reader, or a kill, finds the old text or the new, and never a part.
inline void write_whole_file(const sslrun::Run& run, std::string_view name, std::string_view text) {
  const std::filesystem::path path = std::filesystem::path(run.out_dir) / name;
  const std::filesystem::path partial = path.string() + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw sslrun::Error("cannot write " + path.string() + ": " + std::strerror(errno));
  std::filesystem::rename(partial, path);
}
