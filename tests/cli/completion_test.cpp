#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "tests/support/workspace.hpp"

namespace support {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

class Completion : public Workspace {
 protected:
  Words offers(const Words& words) const {
    const Finished answer =
        ssl_run(Words{"__complete", "fish"} + words, {"SSLRUN_HOME=home", "SSLRUN_PLUGIN_PATH=mine"});
    EXPECT_THAT(answer, Exits(0));
    Words lines;
    std::istringstream text(answer.out);
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  }
};

TEST_F(Completion, OffersCommandsFlagsAndTheirValues) {
  EXPECT_THAT(offers({""}), IsSupersetOf({"check", "data", "completion", "run.yaml"}));
  EXPECT_THAT(offers({"data", ""}), ElementsAre("pack", "preview", "scan"));
  EXPECT_THAT(offers({"check", ""}), ElementsAre("run.yaml"));
  EXPECT_THAT(offers({"run.yaml", "--re"}), ElementsAre("--require-signed", "--reset-state", "--resume"));
  EXPECT_THAT(offers({"export", "out", ""}),
              ElementsAre("--format", "--from", "--help", "--json", "--overwrite", "--to", "--version"));
  EXPECT_THAT(offers({"new", "--lang", "c"}), ElementsAre("c", "cpp"));
  EXPECT_THAT(offers({"new", "--lang=r"}), ElementsAre("--lang=rust"));
  EXPECT_THAT(offers({"new", "--lang", "t"}), ElementsAre("torch"));
  EXPECT_THAT(offers({"data", "scan", "test-i"}), ElementsAre("test-images-idx3-ubyte"));
  EXPECT_THAT(offers({"--ranks", ""}), IsEmpty());
  EXPECT_THAT(ssl_run({"completion", "bsh"}), Exits(2, "expected bash, zsh or fish", "closest: bash"));
}

TEST_F(Completion, OffersHooksPacksAndSigners) {
  write("mine/libtally.so", read(test_hook("counter_migrating")));
  write("mine/talk.so", "no hook");
  EXPECT_THAT(offers({"--plugins", "ema,ta"}), ElementsAre("ema,tally"));
  EXPECT_THAT(offers({"--plugins", "mine/l"}), ElementsAre("mine/libtally.so"));
  EXPECT_THAT(offers({"--without", "m"}), ElementsAre("metrics", "mlflow", "model_summary"));
  EXPECT_THAT(offers({"--set", "plugins.tally."}), Contains("plugins.tally.wiring."));

  fs::create_directories(path("home/packs/team@1.2"));
  ASSERT_THAT(ssl_run({"trust", "add", SSLRUN_SOURCE_DIR "/tests/packs/v1/frozen.pub"}, {"SSLRUN_HOME=home"}),
              Exits(0));
  EXPECT_THAT(offers({"--plugins", "tea"}), ElementsAre("team"));
  EXPECT_THAT(offers({"pack", "remove", "t"}), ElementsAre("team@1.2"));
  EXPECT_THAT(offers({"trust", "remove", "f"}), ElementsAre("frozen"));
}

TEST_F(Completion, OffersKeysAPartAtATimeAndThenTheirValues) {
  EXPECT_THAT(offers({"--set", "tr"}), ElementsAre("train.", "trunk."));
  EXPECT_THAT(offers({"--set", "train.p"}), ElementsAre("train.parallel=", "train.precision="));
  EXPECT_THAT(offers({"--set", "train.precision=f"}), ElementsAre("train.precision=fp16", "train.precision=fp32"));
  EXPECT_THAT(offers({"--set", "method=si"}), ElementsAre("method=simclr", "method=simsiam"));
  EXPECT_THAT(offers({"--set", "plugins.checkpoint.mode=mi"}), ElementsAre("plugins.checkpoint.mode=min"));
  EXPECT_THAT(offers({"--set", "data.test=test-l"}), ElementsAre("data.test=test-labels-idx1-ubyte"));
}

TEST_F(Completion, LeavesOutANameThatCouldSteerTheTerminal) {
  write("odd\nline.yaml", "");
  write("odd\x1b[2J.yaml", "");
  EXPECT_THAT(offers({"odd"}), IsEmpty());
}

// A user at a terminal, whose ssl-run answers the shell as the real one does, and otherwise records its arguments.
class Shell : public Workspace, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const std::string& shell = GetParam();
    if (run({"sh", "-c", "command -v " + shell}, path()).status != 0) GTEST_SKIP() << shell << " is not installed";
    write("bin/ssl-run",
          "#!/bin/sh\ncase $1 in __complete | completion) exec \"$REAL\" \"$@\" ;; esac\n"
          "printf '%s\\n' \"$@\" >.draft && mv .draft .arguments\n");
    fs::permissions(path("bin/ssl-run"), fs::perms::owner_all);
    write(".bashrc", "source <(ssl-run completion bash)\n");
    write(".zshrc", "autoload -U compinit && compinit -u -D\nsource <(ssl-run completion zsh)\n");
    write(".config/fish/config.fish", "ssl-run completion fish | source\n");
    fs::create_directories(path(".local/share/fish/generated_completions"));  // or it reads all manual pages
    child_ = forkpty(&terminal_, nullptr, nullptr, nullptr);
    ASSERT_GE(child_, 0);
    if (child_ > 0) return;
    fs::current_path(path());
    const Words command = {"env",
                           "-i",
                           "TERM=vt100",
                           "HOME=" + path().parent_path().string(),
                           "REAL=" + ssl_run_path(),
                           "PATH=" + path("bin").string() + ":" + std::getenv("PATH"),
                           shell,
                           "-i"};
    std::vector<char*> words;
    for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);
    execvp(words[0], words.data());
    _exit(127);
  }

  void TearDown() override {
    if (child_ <= 0) return;
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
    close(terminal_);
  }

  // Types the keys after `ssl-run`, and gives the arguments that the shell makes of the line, each with a newline.
  std::string enter(const std::string& keys) {
    fs::remove(path(".arguments"));
    const std::string line = "ssl-run " + keys + "\n";
    EXPECT_EQ(::write(terminal_, line.data(), line.size()), std::ssize(line));
    std::string screen;
    for (int quiet = 0; quiet < 6000 && !exists(".arguments"); ++quiet) {
      pollfd output{terminal_, POLLIN, 0};
      std::array<char, 4096> bytes{};
      if (poll(&output, 1, 10) > 0) screen.append(bytes.data(), std::max(0L, ::read(terminal_, bytes.data(), 4096)));
    }
    return exists(".arguments") ? read(".arguments") : "nothing ran; the screen has: " + screen;
  }

 private:
  pid_t child_ = 0;
  int terminal_ = -1;
};

TEST_P(Shell, CompletesWordsAndGoesOnWithinThoseThatAreNotWhole) {
  write("deep/er/mine.yaml", "");
  EXPECT_EQ(enter("che\tde\te\tm\t--no-r\t"), "check\ndeep/er/mine.yaml\n--no-rehearsal\n");
  EXPECT_EQ(enter("ru\t--set tra\tpre\tb\t--plugins=ema,grad\t"),
            "run.yaml\n--set\ntrain.precision=bf16\n--plugins=ema,grad_clip\n");
  EXPECT_EQ(enter("data scan ~/deep/er/m\t"), "data\nscan\n" + path("deep/er/mine.yaml").string() + "\n");
}

TEST_P(Shell, KeepsTheNamesOfFilesText) {
  const Words names = {"a $(touch ran) `touch ran`;touch ran.yaml", R"(b it's "so" \ !! * {x,y} #.yaml)",
                       "c:d=e&f.yaml"};
  for (const std::string& name : names) write("odd/" + name, "");
  for (const std::string& name : names) {
    for (const char* quote : {"", "'", "\""})
      EXPECT_EQ(enter(std::string("check ") + quote + "odd/" + name[0] + "\t"), "check\nodd/" + name + "\n") << quote;
  }
  EXPECT_EQ(enter("check odd/a\\ \\$\\(touch\\ ran\\)\t"), "check\nodd/" + names[0] + "\n");
  EXPECT_EQ(enter("--set data.train=odd/c:d=\t"), "--set\ndata.train=odd/" + names[2] + "\n");
  EXPECT_THAT(list(""), Not(Contains(testing::StartsWith("ran"))));
}

INSTANTIATE_TEST_SUITE_P(Each, Shell, testing::Values("bash", "zsh", "fish"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace support
