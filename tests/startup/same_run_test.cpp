// A resume is the same run or says what differs, and nothing that does not differ blocks it.
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::HasSubstr;
using testing::Not;

class Unfinished : public Workspace {
 protected:
  Finished go_on(const Words& flags = {}) const { return train(cues("on_step 5 term") + flags); }
};

TEST_F(Unfinished, GoesOnWithoutItsRunJson) {
  ASSERT_THAT(go_on(), Exits(75));
  const Json id = summary()["id"];
  write("out/run.json", "");
  write("out/notes.txt", "mine");
  EXPECT_THAT(go_on({"--set", "optimizer.lr=0.1"}), Exits(2, "another config", "--resume auto"));
  EXPECT_THAT(go_on(), Exits(0, "run.json is missing or damaged", "resuming after step 5"));
  EXPECT_EQ(summary()["id"], id);
  EXPECT_EQ(read("out/notes.txt"), "mine");
}

TEST_F(Unfinished, GoesOnWhenWiringIsOnlySpeltOut) {
  ASSERT_THAT(go_on(), Exits(75));
  EXPECT_THAT(go_on({"--set", "plugins.nan_check.wiring.on_failure=warn"}), Exits(2, "another config"));
  EXPECT_THAT(go_on({"--set", "plugins.nan_check.wiring.on_failure=fail"}), Exits(0, "resuming after step 5"));
}

TEST_F(Unfinished, KeepsTheLinesThatOthersHavePutAmongItsMetrics) {
  ASSERT_THAT(go_on(), Exits(75));
  std::string lines = read("out/metrics.jsonl");
  lines.insert(lines.find("{\"step\":3"), "\n# looked fine so far\n");
  write("out/metrics.jsonl", lines + "{\"step\":6,\"loss\":123}\n# and a note\n{\"st");
  ASSERT_THAT(go_on(), Exits(0));
  lines = read("out/metrics.jsonl");
  EXPECT_THAT(lines, testing::AllOf(HasSubstr("\n\n# looked fine so far\n"), HasSubstr("# and a note\n"),
                                    Not(HasSubstr(":123}"))));
  EXPECT_EQ(std::ranges::count(lines, '{'), 8) << lines;
}

TEST_F(Unfinished, ForgetsABestScoreOfAnotherMetricOrMode) {
  ASSERT_THAT(go_on({"--set", "plugins.early_stop={monitor: knn/top1, patience: 0}"}), Exits(75));
  const auto check = [&](const std::string& options) {
    return ssl_run(Words{"check", "run.yaml", "--out", "out", "--resume", "auto", "--set",
                         "plugins.early_stop={" + options + "}"} +
                   cues("on_step 5 term"));
  };
  EXPECT_THAT(check("monitor: knn/top1, mode: max").out, Not(HasSubstr("without its saved state")));
  EXPECT_THAT(check("monitor: knn/top1, mode: min"), Exits(0, "starts without its saved state, since its mode"));
  EXPECT_THAT(go_on({"--resume", "auto", "--set", "train.epochs=3", "--set",
                     "plugins.early_stop={monitor: loss, patience: 0}"}),
              Exits(0, "starts without its saved state, since its monitor", "finished after 12 steps"));
}

}  // namespace
}  // namespace support
