// Ranks that torchrun or a script has started, on one machine and on two. tests/slurm/ has those of a real Slurm.
#include <netinet/in.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <map>
#include <set>
#include <sstream>

#include "core/base/problems.hpp"
#include "core/ranks/rank_info.hpp"
#include "core/ranks/slurm.hpp"
#include "core/ranks/threads.hpp"
#include "core/store/checkpoint.hpp"
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;
using testing::HasSubstr;
using testing::IsEmpty;

std::string free_port() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* plain = reinterpret_cast<sockaddr*>(&address);
  EXPECT_TRUE(bind(probe, plain, size) == 0 && getsockname(probe, plain, &size) == 0);
  close(probe);
  return std::to_string(ntohs(address.sin_port));
}

Words variables(int rank, const std::string& host, const std::string& port) {
  return {"RANK=" + std::to_string(rank), "WORLD_SIZE=2", "MASTER_ADDR=" + host, "MASTER_PORT=" + port};
}

class Launched : public Ranks {
 protected:
  // Each rank as on a machine of its own, with these flags.
  std::array<Finished, 2> run_pair(const Words& first, const Words& second) const {
    const std::string port = free_port();
    Process zero(train_command(first), path(), variables(0, "127.0.0.1", port));
    Process one(train_command(second), path(), variables(1, "127.0.0.1", port));
    return {zero.wait(), one.wait()};
  }

  // Who starts the ranks changes no bit.
  void expect_as_with_own_ranks(const Words& flags = {}) const {
    ASSERT_THAT(train(replicated(2) + flags, "own"), Exits(0));
    EXPECT_EQ(fingerprint(), fingerprint("own"));
  }
};

TEST_F(Launched, ByTheRealTorchrun) {
  const char* torchrun = std::getenv("SSLRUN_TORCHRUN");
  if (torchrun == nullptr) GTEST_SKIP() << "SSLRUN_TORCHRUN does not name torchrun";
  const Words launcher = {torchrun, "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=" + free_port(),
                          "--no-python"};
  ASSERT_THAT(run(launcher + train_command(), path()), Exits(0, "rehearsed", "2 replicated ranks"));
  expect_as_with_own_ranks();
}

// Two agents, as on two machines. Rank 1 is killed once, and each agent may restart once.
class TwoTorchruns : public Launched {
 protected:
  void SetUp() override {
    if (std::getenv("SSLRUN_TORCHRUN") == nullptr) GTEST_SKIP() << "SSLRUN_TORCHRUN does not name torchrun";
  }

  void expect_to_meet_again(const Words& first, const Words& second) const {
    const Words common = {std::getenv("SSLRUN_TORCHRUN"), "--nnodes=2", "--max-restarts=1", "--no-python"};
    const Words every_step = sets({"plugins.checkpoint.every_steps=1", "train.timeout_s=120"});
    const Words command = train_command(on_rank("on_step 5 1 kill") + every_step);
    Process zero(common + first + command, path());
    Process one(common + second + command, path());
    const Finished ends[] = {zero.wait(), one.wait()};
    for (const Finished& end : ends) ASSERT_THAT(end, Exits(0));
    EXPECT_THAT(ends[0].err + ends[1].err, HasSubstr("resuming after step"));
    EXPECT_THAT(ends[0].err + ends[1].err, testing::Not(HasSubstr("did not come")));
    expect_as_with_own_ranks(on_rank() + every_step);
  }
};

// The agent whose rank still runs restarts it for the other's sake, and does not count that.
TEST_F(TwoTorchruns, MeetAgainThoughTheyCountRestartsDifferently) {
  const Words flags = {"--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:" + free_port(), "--local-addr=127.0.0.1"};
  expect_to_meet_again(flags + Words{"--rdzv-conf=is_host=1"}, flags + Words{"--rdzv-conf=is_host=0"});
}

// These agents do not wait for each other, so the new rank 1 starts while the old rank 0 holds the output folder.
TEST_F(TwoTorchruns, MeetAgainThoughOneRestartsBeforeTheOtherHasEnded) {
  const Words flags = {"--master-addr=127.0.0.1", "--master-port=" + free_port()};
  expect_to_meet_again(flags + Words{"--node-rank=0"}, flags + Words{"--node-rank=1"});
}

// Sets a launcher's variables in this process, for one test.
class InAJob : public testing::Test {
 protected:
  void set(const std::map<std::string, std::string>& variables) {
    TearDown();
    variables_ = variables;
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  }

  void TearDown() override {
    for (const auto& [name, value] : variables_) unsetenv(name.c_str());
  }

 private:
  std::map<std::string, std::string> variables_;
};

TEST_F(InAJob, TorchrunsOneThreadLeavesTheLoaderItsShareOfTheCores) {
  set({{"OMP_NUM_THREADS", "1"}, {"SLURM_CPUS_PER_TASK", "96"}, {"TORCHELASTIC_RUN_ID", "none"}});
  EXPECT_EQ(core::available_threads(8), 1);
  EXPECT_EQ(core::cores_with_loader(1, 8), 12);
  EXPECT_EQ(core::cores_with_loader(3, 8), 3);
  set({{"OMP_NUM_THREADS", "1"}, {"SLURM_CPUS_PER_TASK", "96"}});
  EXPECT_EQ(core::cores_with_loader(1, 8), 1);
}

TEST_F(InAJob, ATaskTakesTheGpuThatSlurmShowsIt) {
  for (const auto& [name, value] : {std::pair{"SLURM_GPUS_PER_TASK", "1"},
                                    {"SLURM_NTASKS_PER_GPU", "1"},
                                    {"SLURM_GPU_BIND", "verbose,closest"},
                                    {"SLURMD_TRES_BIND", "gpu:per_task:1"}}) {
    set({{"SLURM_STEP_NUM_TASKS", "4"}, {name, value}});
    EXPECT_EQ(core::gpu_of_rank(3, 1), 0) << name;
  }
}

TEST_F(InAJob, RanksNeverShareAGpu) {
  set({{"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_GPUS_PER_TASK", "1"}, {"SLURMD_TRES_BIND", "gpu:none"}});
  EXPECT_EQ(core::gpu_of_rank(3, 1), 3);
  set({{"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_GPUS_PER_TASK", "1"}, {"TORCHELASTIC_RUN_ID", "none"}});
  EXPECT_EQ(core::gpu_of_rank(1, 1), 1);
  set({{"SLURM_GPUS_PER_TASK", "1"}});
  EXPECT_EQ(core::gpu_of_rank(1, 1), 1);
  set({{"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_NTASKS_PER_GPU", "2"}});
  EXPECT_THROW(core::gpu_of_rank(0, 1), core::Refusal);
}

TEST_F(Launched, ABatchScriptsOwnVariablesMakeNoRanks) {
  EXPECT_THAT(ssl_run({"check", "run.yaml", "--json"}, {"SLURM_NTASKS=4", "SLURM_PROCID=0"}), Exits(0, "\"ranks\": 1"));
  EXPECT_THAT(ssl_run({"run.yaml"}, {"WORLD_SIZE=2", "RANK=2"}), Exits(2, "RANK is '2'", "MASTER_ADDR is not set"));
}

TEST(SlurmHostList, GivesItsFirstHost) {
  EXPECT_EQ(core::first_host("alone"), "alone");
  EXPECT_EQ(core::first_host("a,b"), "a");
  EXPECT_EQ(core::first_host("node[07-09,12],other"), "node07");
  EXPECT_EQ(core::first_host("rack[2,4]-gpu[10-11].site,x[1-2]"), "rack2-gpu10.site");
}

TEST_F(Launched, AllRefuseTogetherOnADifference) {
  write_images("other", 64, 12, 5);
  write("a/hook.so", core::read_file(test_hook("penalty"), SIZE_MAX));
  write("b/hook.so", core::read_file(test_hook("penalty"), SIZE_MAX) + "more");
  const std::vector<std::tuple<Words, Words, std::string>> cases = {
      {{}, sets({"optimizer.lr=0.5"}), "optimizer.lr: 0.01 -> 0.5"},
      {{}, sets({"data.train=other-images-idx3-ubyte"}), "the ranks differ in data.train"},
      {{"--plugins", "a/hook.so"}, {"--plugins", "b/hook.so"}, "the ranks differ in hook 'penalty'"},
      {{}, sets({"data.train=missing"}), "missing"}};
  for (const auto& [first, second, said] : cases) {
    for (const Finished& rank : run_pair(first, second)) EXPECT_THAT(rank, Exits(2, said, "on rank 1"));
  }
  EXPECT_FALSE(exists("out"));
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(Launched, OtherFirstWeightsUnderOneNameAreRefused) {
  const std::string port = free_port();
  std::deque<Process> ranks;
  for (const std::string rank : {"0", "1"}) {
    ASSERT_THAT(train(replicated(1) + sets({"seed=" + rank, "train.max_steps=1", "eval=off"}), "first" + rank),
                Exits(0));
    ASSERT_THAT(ssl_run({"export", "first" + rank, "--to", "machine" + rank + "/trunk.safetensors"}), Exits(0));
  }
  for (const int rank : {0, 1}) {
    const Words command = {ssl_run_path(), "../run.yaml", "--set", "trunk.weights=/proc/self/cwd/trunk.safetensors"};
    ranks.emplace_back(command, path("machine" + std::to_string(rank)), variables(rank, "127.0.0.1", port));
  }
  for (Process& rank : ranks) EXPECT_THAT(rank.wait(), Exits(2, "the ranks differ in trunk.weights"));
}

TEST_F(Launched, ARankThatNeverComesIsNamed) {
  EXPECT_THAT(run(train_command(sets({"train.timeout_s=1"})), path(), variables(0, "127.0.0.1", free_port())),
              Exits(2, "rank 1 of 2 did not come"));
}

TEST_F(Launched, ALongWaitIsNotSilentAndASignalEndsIt) {
  const std::string port = free_port();
  Process zero(train_command(), path(), variables(0, "127.0.0.1", port));
  Process alone(train_command({}, "other"), path(), variables(1, "127.0.0.1", free_port()));
  zero.wait_until([&] { return zero.err().find("for rank 1; train.timeout_s allows 600 s") != std::string::npos; });
  alone.wait_until([&] { return alone.err().find("for rank 0") != std::string::npos; });
  alone.send(SIGTERM);
  EXPECT_THAT(run(train_command(), path(), variables(1, "127.0.0.1", port)), Exits(0));
  EXPECT_THAT(zero.wait(), Exits(0));
  EXPECT_THAT(alone.wait(), Exits(75, "interrupted by SIGTERM during start-up"));
}

TEST_F(Launched, ByRanksTheyListenOnLoopbackAlone) {
  Process job(train_command(replicated(2) + on_rank("on_step 1 -1 hang")), path());
  job.wait_until([&] { return exists("out/events-1.txt"); });
  std::set<std::string> sockets;
  for (const int id : processes()) {
    std::error_code gone;
    for (const fs::path& file : fs::directory_iterator("/proc/" + std::to_string(id) + "/fd", gone))
      sockets.insert(fs::read_symlink(file, gone));
  }
  Words listening;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::istringstream lines(fs::exists(table) ? core::read_file(table, SIZE_MAX) : "");
    for (std::string line; std::getline(lines, line);) {
      std::istringstream columns(line);
      const Words fields{std::istream_iterator<std::string>(columns), {}};
      if (fields[3] == "0A" && sockets.contains("socket:[" + fields[9] + "]")) listening.push_back(fields[1]);
    }
  }
  EXPECT_GE(listening.size(), 3);
  EXPECT_THAT(listening, testing::Each(testing::StartsWith("0100007F:")));
}

// Two network namespaces, joined by a virtual cable.
class TwoMachines : public Launched {
 protected:
  void SetUp() override {
    if (ip({"netns", "add", name(0)}).status != 0)
      GTEST_SKIP() << "this needs iproute2, and the right to make namespaces";
    ASSERT_THAT(ip({"netns", "add", name(1)}), Exits(0));
    ASSERT_THAT(ip({"-n", name(0), "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", name(1)}),
                Exits(0));
    for (const int rank : {0, 1}) {
      ASSERT_THAT(
          ip({"-n", name(rank), "address", "add", "192.0.2." + std::to_string(rank + 1) + "/24", "dev", "cable"}),
          Exits(0));
      for (const char* link : {"cable", "lo"}) ASSERT_THAT(ip({"-n", name(rank), "link", "set", link, "up"}), Exits(0));
    }
  }

  void TearDown() override {
    ranks_.clear();
    for (const int rank : {0, 1}) ip({"netns", "delete", name(rank)});
  }

  static std::string name(int rank) { return "ssl-run-test-" + std::to_string(getpid()) + "-" + std::to_string(rank); }
  Finished ip(const Words& arguments) const { return run(Words{"ip"} + arguments, path()); }

  void start(const Words& flags) {
    ranks_.clear();
    for (const int rank : {0, 1}) {
      ranks_.emplace_back(Words{"ip", "netns", "exec", name(rank)} + train_command(flags), path(),
                          variables(rank, "192.0.2.1", "29500"));
    }
  }

  std::deque<Process> ranks_;
};

TEST_F(TwoMachines, TrainTogether) {
  start({});
  for (Process& rank : ranks_) ASSERT_THAT(rank.wait(), Exits(0));
  expect_as_with_own_ranks();
}

TEST_F(TwoMachines, ACutCableEndsBothWithAnErrorAndAWholeCheckpoint) {
  const Words flags = Words{"--no-rehearsal"} + on_rank("on_step -1 -1 slow") +
                      sets({"train={epochs: 25, timeout_s: 5}", "eval=off", "plugins.checkpoint.every_steps=1"});
  start(flags);
  ranks_[0].wait_until([&] { return exists("out/checkpoints/last"); });
  ASSERT_THAT(ip({"-n", name(1), "link", "set", "cable", "down"}), Exits(0));
  EXPECT_THAT(ranks_[0].wait(), Exits(1, "rank 1 does not answer", "last good checkpoint"));
  EXPECT_THAT(ranks_[1].wait(), Exits(1, "rank 1 has lost its connection to the job at 192.0.2.1:29500"));
  EXPECT_THAT(summary().at("reason").get<std::string>(), HasSubstr("rank 1"));
  EXPECT_THAT(processes(), IsEmpty());
  EXPECT_THAT(train(flags), Exits(0, "resuming after step"));
}

}  // namespace
