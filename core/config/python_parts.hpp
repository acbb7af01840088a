// The parts of a model or its views that Python runs.
#pragma once

#include "core/config/components.hpp"

namespace core {

constexpr const char* kPythonOperation = "python";

struct PythonPart {
  std::string subject;  // the key that names it, after the place where that was set
  std::string target;   // FILE.py:NAME, or empty for a model of timm
  Names args;

  bool operator==(const PythonPart&) const = default;
};

// The key that gives FILE.py:NAME, and the one for its arguments.
Key target_key(std::string name, std::string help);
Key args_key(const std::string& receiver);

// Nothing for a component that is built in.
std::optional<PythonPart> python_part(const Component& component);

std::vector<PythonPart> python_parts(const Settings& settings);

bool has_python_operation(const View& view);

// All that their source shows. None of it runs.
void check_python_parts(const std::vector<PythonPart>& parts, Problems& problems);

}  // namespace core
