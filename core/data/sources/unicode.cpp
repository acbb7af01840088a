#include "core/data/sources/unicode.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "core/base/problems.hpp"
#include "core/base/shared_library.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

Normalise* load_normalise() {
  const fs::path module = install_root() / "lib/sslrun/unicode.so";
  try {
    return reinterpret_cast<Normalise*>(load_symbol(module, "sslrun_normalise"));
  } catch (const std::runtime_error& error) {
    tell(fmt::format("warning: class names are compared byte by byte, since {} cannot be loaded: {}", shown(module),
                     error.what()));
    return nullptr;
  }
}

std::string normalised(std::string text, bool folds) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text;
  static Normalise* const normalise = load_normalise();
  if (normalise != nullptr) normalise(text, folds);
  return text;
}

}  // namespace

std::string composed(std::string_view name) { return normalised(std::string(name), false); }

std::string folded(std::string_view name) { return normalised(lower_case(std::string(name)), true); }

}  // namespace core
