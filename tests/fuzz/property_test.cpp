// The fuzz targets on seeded mutations of real inputs, and the readers' stated limits.
#include <gmock/gmock.h>

#include "core/hooks/manifest/manifest.hpp"
#include "core/hooks/native/elf.hpp"
#include "core/store/safetensors.hpp"
#include "tests/fuzz/mutation.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/build.hpp"

namespace {

using namespace std::string_literals;
using fuzz::survives_mutation;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string hook_bytes() { return core::read_file(support::build_path("lib/sslrun/plugins/nan_check.so"), SIZE_MAX); }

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
