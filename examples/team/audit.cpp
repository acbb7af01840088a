// Keeps a log of every attempt of a run, and of whose it is.
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <sslrun/hook.hpp>

namespace {

struct Audit {
  std::string project;

  void on_start(const sslrun::Run& run) const { note(run, "started"); }
  void on_end(const sslrun::Run& run) const { note(run, run.detail); }

  void note(const sslrun::Run& run, const char* what) const {
    std::ofstream log(std::filesystem::path(run.out_dir) / "audit.log", std::ios::app);
    log << project << ": run " << run.id << ", attempt " << run.attempt << ", " << what << " at step " << run.step
        << '\n';
    if (!log.flush()) throw std::runtime_error("cannot write audit.log");
  }
};

}  // namespace

SSLRUN_HOOK(Audit, "audit", "1.0.0", "Logs the start and the end of each attempt.",
            SSLRUN_OPTION(project, "unknown", "Whose run this is."), SSLRUN_OUTPUT("audit.log"), SSLRUN_ON(on_start),
            SSLRUN_ON(on_end))
