#include "core/engine/base/precision.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>

namespace core {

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

std::string chosen_precision(const Options& train, bool bf16_is_fast) {
  const std::string& asked = train.text("precision");
  if (asked != "auto") return asked;
  return bf16_is_fast ? "bf16" : "fp32";
}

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
