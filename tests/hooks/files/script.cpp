// Writes every event to events.txt, and acts on cue. It counts its steps in saved state.
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <sslrun/hook.hpp>

namespace {

struct Script {
  std::vector<std::string> cues;
  sslrun::Secret token;
  sslrun::Writes count;
  sslrun::MutableTensors inputs;
  sslrun::Method<int64_t()> risky;
  sslrun::Method<std::string(std::string)> checkpoint_model;
  sslrun::host::Skip skip;
  sslrun::host::Stop stop;
  sslrun::host::Fail fail;
  sslrun::host::HoldCheckpoint hold;
  sslrun::host::Freeze freeze;
  sslrun::MutableTensors weights;
  int64_t steps_seen = 0;

  void act(const std::string& action, const sslrun::Run& run, std::ostream& log) const {
    if (action == "skip") skip("on cue");
    if (action == "stop") stop("on cue");
    if (action == "fail") fail("on cue");
    if (action == "hold") hold("mine");
    if (action == "poison") inputs.edit().at(0).mutable_floats()[0] = __builtin_nanf("");
    if (action == "dazzle") inputs.edit().at(0).mutable_floats()[0] = 1e4F;
    if (action == "save") log << "saved in " << checkpoint_model("my label") << '\n';
    if (action == "token") log << "the token has " << token.text.size() << " letters\n";
    if (action == "freeze") freeze(weights, true);
    if (action == "kill") std::raise(SIGKILL);
    if (action == "term") std::raise(SIGTERM);
    if (action == "wait") {
      log << "waiting" << '\n' << std::flush;
      while (!std::filesystem::remove(std::filesystem::path(run.out_dir) / "go"))
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // A cue is "EVENT STEP ACTION", and holds in the first attempt of the real run. "EVENT STEP ACTION N" holds in the
  // Nth.
  void handle(const sslrun::Run& run, const std::string& event) {
    if (event == "on_step") count.set(static_cast<double>(++steps_seen));
    if (event == "on_step" && risky) risky();
    std::ofstream log(std::filesystem::path(run.out_dir) / "events.txt", std::ios::app);
    log << event << ' ' << run.step << (*run.detail != '\0' && event != "on_checkpoint" ? " " : "")
        << (event != "on_checkpoint" ? run.detail : "") << '\n'
        << std::flush;
    for (const std::string& cue : cues) {
      std::string at;
      std::string action;
      int64_t step = 0;
      int64_t attempt = 1;
      std::istringstream(cue + " 1") >> at >> step >> action >> attempt;
      if (at == event && step == run.step && attempt == run.attempt && !run.rehearsal) act(action, run, log);
    }
  }

#define HANDLER(event) \
  void event(const sslrun::Run& run) { handle(run, #event); }
  SSLRUN_EVENTS(HANDLER)
};

}  // namespace

#define DECLARE(event) SSLRUN_ON(event),

// clang-format off
SSLRUN_HOOK(Script, "script", "1.0.0", "Logs every event, and acts on cue.",
            SSLRUN_OPTION(cues, "", ""), SSLRUN_OPTION(token, "", ""), SSLRUN_OPTION(count, "count", ""),
            SSLRUN_OPTION(inputs, "", ""), SSLRUN_OPTION(weights, "parameters.trunk.*", ""), SSLRUN_REQUIRES(freeze),
            SSLRUN_OPTIONAL(risky), SSLRUN_OPTIONAL(checkpoint_model), SSLRUN_REQUIRES(skip), SSLRUN_REQUIRES(stop),
            SSLRUN_REQUIRES(fail), SSLRUN_REQUIRES(hold), SSLRUN_EVENTS(DECLARE) SSLRUN_SAVED(steps_seen))
// clang-format on
