// Families of metrics, media, results, and requests to a server.
#include "tests/plugins/events.hpp"
#include "tests/steering/rig.hpp"
#include "tests/support/listener.hpp"

namespace support {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Results = Steering;

TEST_F(Results, AFamilyHasTheMembersThatItsOptionListsAndAnotherHookCanReadOne) {
  const Words stop =
      Words{"--plugins", "early_stop"} + sets({"plugins.early_stop={mode: min, patience: 0}", "train.epochs=3"});
  ASSERT_THAT(train(hook("teller") + stop + sets({"plugins.early_stop.monitor=few/50"})), Exits(0, "stopped"));
  EXPECT_THAT(column("few/50"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(train(hook("teller") + stop + sets({"plugins.early_stop.monitor=few/500"}), "a"),
              Exits(2, "never produces", "few/50"));
  EXPECT_THAT(train(hook("teller", "member: 6"), "b"), Exits(2, "is no member", "5, 50"));
  EXPECT_THAT(train(hook("teller", "sizes: [50, 50]"), "c"), Exits(2, "few/50 twice"));
  EXPECT_THAT(train(hook("teller", "family: knn"), "d"), Exits(2, "knn/top1 is already written"));
}

TEST_F(Results, MediaReachEveryLoggerOnceAlsoAfterAKill) {
  const Words flags = hook("teller", "at: 6") + Words{"--plugins", "tensorboard,report"} + cues("on_step 7 kill");
  for (const int status : {137, 0}) ASSERT_THAT(train(flags), Exits(status));

  const auto images = values_in(path("out/tensorboard"), "views/first");
  ASSERT_EQ(images.size(), 1);
  EXPECT_EQ(images[0].first, 6);
  const auto image = fields_of(images[0].second.find(4)->second);
  EXPECT_EQ(image.find(1)->second + image.find(2)->second + image.find(3)->second, "231");
  EXPECT_THAT(image.find(4)->second, testing::StartsWith("\x89PNG"));

  const auto histogram = fields_of(values_in(path("out/tensorboard"), "spread").at(0).second.find(5)->second);
  Numbers moments(5);
  for (int i = 0; i < 5; ++i) std::memcpy(&moments[i], histogram.find(i + 1)->second.data(), sizeof(double));
  EXPECT_THAT(moments, ElementsAre(1, 5, 4, 10, 34));
  EXPECT_THAT(values_in(path("out/tensorboard"), "note").at(0).second.find(8)->second, HasSubstr("<script>alert"));
  EXPECT_THAT(values_in(path("out/tensorboard"), "_hparams_/session_start_info").at(0).second.find(9)->second,
              AllOf(HasSubstr("optimizer.name"), HasSubstr("sgd")));
  EXPECT_THAT(read("out/report.html"), AllOf(HasSubstr("views/first"), HasSubstr("<rect"),
                                             HasSubstr("&lt;script&gt;alert"), Not(HasSubstr("<script"))));
}

TEST_F(Results, AStepsMediaStayWhenASignalDefersItsEvaluation) {
  const Words flags = hook("teller", "at: 4") + Words{"--plugins", "tensorboard"} + cues("on_forward 4 term");
  for (const int status : {75, 0}) ASSERT_THAT(train(flags), Exits(status));
  for (const char* name : {"views/first", "spread", "note"})
    EXPECT_EQ(values_in(path("out/tensorboard"), name).size(), 1) << name;
  EXPECT_EQ(values_in(path("out/tensorboard"), "loss").size(), 8);
}

TEST_F(Results, MediaThatNoHookKeepsOrThatHaveABadNameAreToldOf) {
  EXPECT_THAT(train(hook("teller")), Exits(0, "no hook keeps them"));
  EXPECT_THAT(train(hook("teller", "name: 'a b', at: 7"), "bad"), Exits(2, "the name is 'a b'"));
}

TEST_F(Results, AnUploaderGetsTheConfigTheSummaryAndTheResultsOfAllAttempts) {
  const Words flags = hook("teller") + cues("on_step 3 term") + sets({"plugins.script.token=hush"});
  for (const int status : {75, 0}) ASSERT_THAT(train(flags), Exits(status));
  const std::string told = fs::canonical(path("out/told.txt"));
  EXPECT_THAT(read("out/told.txt"),
              AllOf(HasSubstr("trunk.widths=[4, 8, 8, 16]\n"), HasSubstr("result " + told), HasSubstr("\"finished\""),
                    HasSubstr("linear/top1"), Not(HasSubstr("hush")), Not(HasSubstr("never-written"))));
  EXPECT_EQ(summary()["results"], Json::array({told}));
}

TEST_F(Results, ARequestHoldsUpNoStepAndIsNotSentByTheRehearsal) {
  const Listener server("127.0.0.1");
  Process run(train_command(hook("teller", "url: 'http://" + server.place + "/log'")), path(), {"no_proxy=127.0.0.1"});
  run.wait_until([&] { return exists("out/checkpoints/step-4"); });
  EXPECT_THAT(server.answer("HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok"),
              AllOf(testing::StartsWith("PUT /log "), HasSubstr("X-Token: 7\r\n"), testing::EndsWith("hello")));
  EXPECT_THAT(run.wait(), Exits(0));
  EXPECT_THAT(read("out/told.txt"), HasSubstr("answer 201 ok\n"));
  EXPECT_FALSE(server.has_caller());
}

TEST_F(Results, AUrlThatIsNotHttpIsRefused) {
  EXPECT_THAT(train(hook("teller", "at: 7, url: 'file://" + path("run.yaml").string() + "'")),
              Exits(2, "the URL is malformed"));
}

}  // namespace
}  // namespace support
