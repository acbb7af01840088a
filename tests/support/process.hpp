// Real processes for tests.
#pragma once

#include <functional>
#include <ostream>

#include "core/base/files.hpp"

namespace support {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

struct Finished {
  int status;  // 128 + N after signal N
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

// Killed with this object if it is still running.
class Process {
 public:
  // The program is looked for on the PATH. `variables` are NAME=VALUE, on top of this process's own.
  Process(const Words& command, const fs::path& folder, const Words& variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return id_; }
  void send(int signal) const;

  // What it has written to stderr so far.
  std::string err() const;

  // Throws if the process ends before `holds` does.
  void wait_until(const std::function<bool()>& holds) const;

  Finished wait();

 private:
  core::ScratchFolder outputs_;
  int id_ = 0;
};

Finished run(const Words& command, const fs::path& folder, const Words& variables = {});

}  // namespace support
