#include "core/engine/base/precision.hpp"

#include <ATen/Version.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace core {
namespace {

thread_local bool multiplies_in_int16 = false;

// AVX-512 multiplies floats faster than AVX2 does integers, and AMD's cores before Zen 3 have one multiplier for those.
bool has_fast_int16() {
#ifdef __x86_64__
  const bool is_recent_amd =
      __builtin_cpu_is("amd") && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
  return at::get_cpu_capability() == "AVX2" && (is_recent_amd || __builtin_cpu_is("intel"));
#else
  return false;
#endif
}

}  // namespace

bool has_fast_bf16() {
#ifdef __x86_64__
  // Every CPU with AMX has this too.
  if (!__builtin_cpu_supports("avx512bf16")) return false;
  // LibTorch does not export oneDNN's own answer, so this reads the limit that oneDNN reads.
  for (const char* variable : {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    std::string limit = value;
    for (char& letter : limit) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    return limit != "SSE41" && limit != "AVX" && !limit.starts_with("AVX2") && limit != "AVX512_CORE" &&
           limit != "AVX512_CORE_VNNI";
  }
  return true;
#else
  return false;
#endif
}

bool has_amx() {
#ifdef __x86_64__
  return __builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

std::string fastest_cpu_precision() {
  if (has_fast_bf16()) return "bf16";
  return has_fast_int16() ? "int16" : "fp32";
}

std::string chosen_precision(const Options& train, const std::string& fastest) {
  const std::string& asked = train.text("precision");
  return asked == "auto" ? fastest : asked;
}

Int16Mode::Int16Mode(bool is_on) : was_on_(std::exchange(multiplies_in_int16, is_on)) {}
Int16Mode::~Int16Mode() { multiplies_in_int16 = was_on_; }
bool Int16Mode::is_enabled() { return multiplies_in_int16; }

LossScale::LossScale(const Options& train)
    : scale(static_cast<float>(train.number("loss_scale"))),
      dynamic_(train.text("precision") == "fp16"),
      growth_steps_(train.integer("loss_scale_growth_steps")) {}

void LossScale::after_update() {
  if (!dynamic_ || ++good_steps < growth_steps_) return;
  good_steps = 0;
  if (std::isfinite(2 * scale)) scale *= 2;
}

void LossScale::after_overflow() {
  good_steps = 0;
  scale = std::max(scale / 2, 1.0F);
}

}  // namespace core
