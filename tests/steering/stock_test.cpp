// The stock hooks that measure, probe and notify, in real runs.
#include <cmath>

#include "tests/steering/rig.hpp"
#include "tests/support/listener.hpp"

namespace support {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

class Measuring : public Steering {
 protected:
  static Words stock(const std::string& name, const std::string& options = "") {
    return sets({"plugins." + name + "={" + options + "}"});
  }

  // The run's status, and what it posted.
  std::pair<Finished, Json> notified(const Words& flags, const std::string& status = "200 OK") const {
    const Listener server("127.0.0.1");
    Process run(train_command(stock("notify", "url: env:WEBHOOK") + flags), path(),
                {"no_proxy=127.0.0.1", "WEBHOOK=http://" + server.place + "/hush"});
    run.wait_until([&] { return server.has_caller(); });
    const std::string request = server.answer("HTTP/1.1 " + status + "\r\nContent-Length: 0\r\n\r\n");
    const Finished finished = run.wait();
    EXPECT_FALSE(server.has_caller());
    EXPECT_THAT(finished.err + finished.out + read("out/config.yaml"), Not(HasSubstr("hush")));
    return {finished, Json::parse(request.substr(request.find("\r\n\r\n")))};
  }
};

TEST_F(Measuring, LayerStatsAreThoseOfTheCheckpoints) {
  const Words flags = stock("layer_stats", "every_steps: 2") + sets({"optimizer={momentum: 0, weight_decay: 0}"});
  expect_same_when_sharded(kEachStep + flags);
  expect_same_metrics("two", "one");
  const std::string name = "trunk.layer2.conv.weight";
  const std::vector<float> before = at_step(1, "parameters." + name, "one");
  const std::vector<float> after = at_step(2, "parameters." + name, "one");
  double size = 0;
  double change = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    size = std::hypot(size, before[i]);
    change = std::hypot(change, after[i] - before[i]);
  }
  const Json line = metrics("one").at(1);
  EXPECT_NEAR(line.at("layers/weight_norm/" + name), size, 1e-6);
  EXPECT_NEAR(line.at("layers/update_ratio/" + name), change / size, 1e-8);
  EXPECT_NEAR(line.at("layers/grad_norm/" + name).get<double>() * line.at("lr").get<double>(), change, 1e-6);
  EXPECT_EQ(column("layers/grad_norm/" + name, "one").size(), 5);
}

TEST_F(Measuring, TheOnlineProbeLearnsAndLeavesTheRunAlone) {
  const Words flags = kQuick + sets({"train={epochs: 30, batch_size: 32, accumulate: 2}", "method.views=[[], []]",
                                     "modules={trunk: {lr_scale: 0}}"});
  ASSERT_THAT(train(flags + stock("online_probe") + sets({"modules={hooks: {lr_scale: 100}}"})), Exits(0));
  ASSERT_THAT(train(flags, "plain"), Exits(0));
  EXPECT_EQ(column("loss"), column("loss", "plain"));
  EXPECT_NEAR(column("online_probe/loss").front(), std::log(4), 0.3);
  EXPECT_LT(column("online_probe/loss").back(), 0.8);
  EXPECT_GT(column("online_probe/top1").back(), 0.7);
}

TEST_F(Measuring, AProbeCanJoinARunAndLeaveIt) {
  const Words flags = kQuick + cues("on_step 2 term, on_step 5 term 2");
  const Words go_on = {"--resume", "out"};
  ASSERT_THAT(train(flags), Exits(75));
  ASSERT_THAT(train(flags + go_on + stock("online_probe")), Exits(75));
  EXPECT_EQ(tensor("out", "parameters.hooks.online_probe.weight").size(), 4 * 16);
  ASSERT_THAT(train(flags + go_on), Exits(0));
  EXPECT_EQ(column("online_probe/top1").size(), 3);
}

TEST_F(Measuring, AProbeWithoutLabelsOrOfAWrongShapeIsRefused) {
  EXPECT_THAT(train(stock("online_probe", "weight: [classes, width]")), Exits(2, "expected a shape"));
  EXPECT_THAT(train(stock("online_probe", "weight: [classes, 3]")), Exits(2, "weight must be [classes, 16]"));
  fs::remove(path("train-labels-idx1-ubyte"));
  EXPECT_THAT(ssl_run(Words{"check", "run.yaml"} + stock("online_probe") + sets({"eval=off"})),
              Exits(2, "has no labels"));
}

TEST_F(Measuring, SystemStatsAreInTheirUnits) {
  ASSERT_THAT(train(stock("system_stats", "every_steps: 3")), Exits(0));
  EXPECT_THAT(column("system/memory_mib"), AllOf(testing::SizeIs(3), Each(AllOf(Ge(20), Le(20000)))));
  EXPECT_GE(column("system/peak_memory_mib").back(), column("system/memory_mib").back());
  EXPECT_THAT(column("system/loader_wait"), Each(AllOf(Ge(0), Le(1))));
  EXPECT_THAT(column("system/cpu_cores"), Each(testing::Gt(0)));
}

TEST_F(Measuring, LrFindSweepsOverTheScheduleStopsAndSuggestsARate) {
  ASSERT_THAT(train(stock("lr_find", "steps: 41, min_lr: 1e-4") + sets({"train={epochs: 50, batch_size: 64}"})),
              Exits(0, "fell fastest near optimizer.lr=", "lr_find.json"));
  const Numbers rates = column("lr");
  ASSERT_EQ(rates.size(), 41);
  for (size_t i = 0; i < rates.size(); ++i)
    EXPECT_NEAR(std::log10(rates[i]), -4 + (0.1 * static_cast<double>(i)), 1e-9);
  const Json found = Json::parse(read("out/lr_find.json"));
  EXPECT_EQ(found["loss"], Json(column("loss")));
  EXPECT_GT(found["suggestion"], 1e-3);
}

TEST_F(Measuring, LrFindLeavesOutTheStepAtWhichAScheduleHasReachedZero) {
  ASSERT_THAT(train(stock("lr_find", "max_lr: 1e-3, steps: 8")), Exits(0));
  EXPECT_THAT(Json::parse(read("out/lr_find.json"))["lr"].get<Numbers>(),
              AllOf(testing::SizeIs(7), testing::Each(testing::Gt(0))));
}

TEST_F(Measuring, NotifyPostsTheScoresAtTheEnd) {
  const auto [finished, posted] = notified({});
  EXPECT_THAT(finished, Exits(0));
  EXPECT_THAT(posted.at("text").get<std::string>(), AllOf(HasSubstr("finished at step 8 of 8"), HasSubstr("knn/top1")));
  EXPECT_EQ(posted.at("summary").at("metrics"), summary().at("metrics"));
}

TEST_F(Measuring, NotifyPostsTheReasonOfAFailureAndWarnsOfARefusal) {
  const auto [finished, posted] = notified(cues("on_step 3 fail"), "403 Forbidden");
  EXPECT_THAT(finished, Exits(1, "answered with status 403"));
  EXPECT_THAT(posted.at("text").get<std::string>(), AllOf(HasSubstr("failed at step 3"), HasSubstr("on cue")));
}

TEST_F(Measuring, AWebhookThatIsNoUrlIsRefusedAtStartUp) {
  const Finished refused = train(stock("notify", "url: hush"));
  EXPECT_THAT(refused, Exits(2, "the URL is malformed"));
  EXPECT_THAT(refused.err, Not(HasSubstr("hush")));
}

}  // namespace
}  // namespace support
