// The fuzz targets on seeded mutations of real inputs, and the readers' stated limits.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/hooks/elf.hpp"
#include "core/hooks/manifest.hpp"
#include "core/store/safetensors.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string hook_bytes() { return core::read_file(SSLRUN_BUILD_DIR "/lib/sslrun/plugins/nan_check.so", SIZE_MAX); }

size_t below(size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit)); }

// Edits fall within the first `reach` bytes.
std::string mutated(std::string bytes, size_t reach) {
  const std::string letters = "\0\x01\xff\n:,{}[]&*!=.()-_ 09ae\"'#"s;
  for (size_t edits = 1 + below(4); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = below(std::min(reach, bytes.size()));
    switch (below(8)) {
      case 0: bytes.erase(at, below(20)); break;
      case 1: bytes.insert(at, bytes.substr(below(bytes.size()), below(40))); break;
      default: bytes[at] = letters[below(letters.size())];
    }
  }
  return bytes;
}

void survives_mutation(const std::function<bool(std::string_view)>& target, const std::string& sound,
                       size_t reach = SIZE_MAX) {
  ASSERT_TRUE(target(sound));
  std::map<bool, int> outcomes;
  setenv("RC_PARAMS", "seed=1 max_success=2000", 0);
  EXPECT_TRUE(rc::check([&] { ++outcomes[target(mutated(sound, reach))]; }));
  EXPECT_GT(outcomes[true], 0);
  EXPECT_GT(outcomes[false], 0);
}

TEST(AnyBytes, AreAnElfFileOrAreRefused) { survives_mutation(fuzz::elf, hook_bytes(), 2048); }

TEST(AnyBytes, AreAManifestOrAreRefused) {
  survives_mutation(fuzz::manifest, std::string(core::find_manifest(hook_bytes(), "")));
}

TEST(AnyBytes, AreAConfigThatReadsBackOrAreRefused) {
  survives_mutation(fuzz::config, core::read_file(SSLRUN_SOURCE_DIR "/configs/quickstart.yaml", SIZE_MAX) +
                                      "\0modules.trunk.*.lr_scale=0.5\0eval.knn={k: 3}"s);
}

TEST(AnyBytes, AreSafetensorsWithinTheirBoundsOrAreRefused) {
  std::vector<float> floats(6, 1);
  std::vector<int64_t> ints(2, 1);
  const std::string sound =
      core::encode_safetensors({{{"a", core::TensorView::row_major(floats.data(), core::Element::kFloat32, {2, 3})},
                                 {"b", core::TensorView::row_major(ints.data(), core::Element::kInt64, {2})}},
                                {{"c", "abc"}}});
  survives_mutation(
      [](std::string_view bytes) {
        core::SafeTensors content;
        try {
          content = core::decode_safetensors(bytes);
        } catch (const std::exception&) {
          return false;
        }
        for (const auto& [name, tensor] : content.tensors) {
          EXPECT_LE(static_cast<const char*>(tensor.data) + tensor.bytes(), bytes.data() + bytes.size());
        }
        return true;
      },
      sound);
}

TEST(Manifest, PastALimitIsRefused) {
  const std::string start = "abi=1\0name=x\0version=1\0"s;
  std::string many = start;
  for (int i = 0; i < 254; ++i) many += "after=x\0"s;
  EXPECT_THAT([&] { core::parse_manifest(start + "about=" + std::string(65536, 'a'), "x"); },
              ThrowsMessage<core::Refusal>(HasSubstr("past the limit of 65536")));
  EXPECT_THAT([&] { core::parse_manifest(many, "x"); },
              ThrowsMessage<core::Refusal>(HasSubstr("past the limit of 256 entries")));
}

}  // namespace
