// Writes what each rank sees to events-RANK.txt, and acts on one rank on cue.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include <sslrun/hook.hpp>

namespace {

struct OnRank {
  std::vector<std::string> cues;
  bool in_rehearsal{};
  sslrun::MutableTensors inputs;
  sslrun::Tensors indices;
  sslrun::Tensors features;
  sslrun::host::Skip skip;
  sslrun::host::Stop stop;
  sslrun::host::Warn warn;
  sslrun::host::Norm norm;
  sslrun::host::Scale scale;

  void act(const std::string& action) const {
    if (action == "skip") skip("on cue");
    if (action == "stop") stop("on cue");
    if (action == "warn") warn("on cue");
    if (action == "norm") norm(inputs);
    if (action == "scale") scale(inputs, 2);
    if (action == "nap") sleep(4);
    if (action == "poison") inputs.edit().at(0).mutable_floats()[0] = __builtin_nanf("");
    if (action == "throw") throw sslrun::Error("on cue");
    if (action == "crash") std::raise(SIGSEGV);
    if (action == "kill") std::raise(SIGKILL);
    if (action == "term") std::raise(SIGTERM);
    if (action == "freeze") std::raise(SIGSTOP);
    if (action == "slow") usleep(100'000);
    if (action != "hang") return;
    for (;;) pause();
  }

  // A cue is "EVENT STEP RANK ACTION", where -1 is any step or rank. It holds in the first attempt.
  void handle(const sslrun::Run& run, const std::string& event) const {
    std::ofstream log(std::filesystem::path(run.out_dir) / ("events-" + std::to_string(run.rank) + ".txt"),
                      std::ios::app);
    log << event << ' ' << run.step;
    if (event == "on_start") log << ' ' << getpid();
    if (event == "on_batch") {
      for (const int64_t index : indices.one().ints()) log << ' ' << index;
    }
    if (event == "on_eval") log << ' ' << features.one().shape()[0];
    if (event == "on_error" || event == "on_end") log << ' ' << run.detail;
    log << '\n' << std::flush;
    for (const std::string& cue : cues) {
      std::string at;
      std::string action;
      int64_t step = 0;
      int32_t rank = 0;
      std::istringstream(cue) >> at >> step >> rank >> action;
      const bool is_here = at == event && (step == run.step || step < 0) && (rank == run.rank || rank < 0);
      if (is_here && run.attempt == 1 && run.rehearsal == in_rehearsal) act(action);
    }
  }

#define HANDLER(event) \
  void event(const sslrun::Run& run) const { handle(run, #event); }
  SSLRUN_EVENTS(HANDLER)
};

}  // namespace

#define DECLARE(event) SSLRUN_ON(event),

// clang-format off
SSLRUN_HOOK(OnRank, "on_rank", "1.0.0", "Logs every event on every rank, and acts on cue.",
            SSLRUN_OPTION(cues, "", ""), SSLRUN_OPTION(in_rehearsal, "false", ""), SSLRUN_OPTION(inputs, "", ""),
            SSLRUN_OPTION(indices, "samples.index", ""), SSLRUN_OPTION(features, "eval.features", ""),
            SSLRUN_EVENTS(DECLARE) SSLRUN_REQUIRES(skip), SSLRUN_REQUIRES(stop), SSLRUN_REQUIRES(warn),
            SSLRUN_REQUIRES(norm), SSLRUN_REQUIRES(scale))
// clang-format on
