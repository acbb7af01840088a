// Decides when the run is copied to a bucket. The host copies in the background, checks the option `to` at start-up,
// and resumes from there.
#include <sslrun/hook.hpp>

namespace {

struct Upload {
  std::string to;
  int64_t keep{};
  double wait_s{};
  std::vector<std::string> also;
  sslrun::host::Upload upload;
  sslrun::host::WaitForUploads wait_for_uploads;
  sslrun::host::Log log;
  sslrun::host::Warn warn;

  // This takes the place for the run, and copies a checkpoint that an earlier attempt had no time for.
  void on_start(const sslrun::Run& /*run*/) const { upload(to, keep, also); }
  void on_checkpoint(const sslrun::Run& /*run*/) const { upload(to, keep, also); }

  void on_end(const sslrun::Run& run) const {
    upload(to, keep, also);
    if (!wait_for_uploads(wait_s)) {
      warn("the run's last state has not reached " + to + "; to copy it, run the command here with --resume auto");
    } else if (!run.rehearsal) {
      log("the run is in " + to);
    }
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Upload, "upload", "1.0.0", "Copies checkpoints and results to a bucket, from which any machine resumes.",
            SSLRUN_OPTION(to, "", "The run's own place in a bucket, as s3://BUCKET/PATH.").required(),
            SSLRUN_OPTION(keep, "3", "How many of the newest checkpoints to keep there; 0 for all.").min("0"),
            SSLRUN_OPTION(wait_s, "300", "How long the run's end waits for the last copy.").min("0"),
            SSLRUN_OPTION(also, "tensorboard", "Further files and folders of the output folder to copy."),
            SSLRUN_REQUIRES(upload), SSLRUN_REQUIRES(wait_for_uploads), SSLRUN_REQUIRES(log), SSLRUN_REQUIRES(warn),
            SSLRUN_AFTER("metrics"), SSLRUN_AFTER("tensorboard"), SSLRUN_EXTERNAL("rehearse"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_checkpoint), SSLRUN_ON(on_end))
// clang-format on
