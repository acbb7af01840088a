// Broken hooks, as real .so files: each is refused before the first step.
#include <elf.h>

#include "tests/support/workspace.hpp"

namespace support {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Broken {
  std::string hook;
  bool manifest_is_enough;
  Words says;
  Words flags{};
};

void PrintTo(const Broken& broken, std::ostream* stream) { *stream << broken.hook; }

const Words kNoSaver = {"--without", "checkpoint"};

const Broken kBroken[] = {
    {"misspelt_provider",
     true,
     {"hook 'nan_check' requires checkpoint_model(str) -> str, and no loaded hook provides it",
      "closest: checkpoint_modle(str) -> str, in ", "misspelt_provider.so"},
     kNoSaver},
    {"other_signature",
     true,
     {"'nan_check' requires checkpoint_model(str) -> str", "closest: checkpoint_model(i64) -> str, in ",
      "other_signature.so"},
     kNoSaver},
    {"second_provider", true, {"2 hooks provide it: checkpoint, second_provider", "wiring.bind.checkpoint_model="}},
    {"needs_nobody", true, {"'needs_nobody' requires upload(str) -> none, and no loaded hook provides it"}},
    {"optional_other_signature",
     true,
     {"requires checkpoint_model() -> none", "closest: checkpoint_model(str) -> str"}},
    {"misspelt_service", true, {"host.stpo(str) -> none", "closest: host.stop(str) -> none"}},
    {"service_other_signature", true, {"host.stop() -> none", "closest: host.stop(str) -> none"}},
    {"ping",
     true,
     {"form a cycle", "'ping' requires pong() -> none of 'pong'", "'pong' requires ping() -> none of 'ping'"},
     {"--plugins", test_hook("pong")}},
    {"impossible_order",
     true,
     {"order has a cycle", "'metrics' reads mine", "'impossible_order' is to run after 'metrics'"}},
    {"misspelt_event", true, {"misspelt_event.so", "'on_epoch_ned'", "closest: on_epoch_end"}},
    {"newer_abi", true, {"newer_abi.so", "needs hook ABI 2, and this ssl-run has ABI 1"}},
    {"needed_field", true, {"needed_field.so", "'all_ranks'", "upgrade ssl-run"}},
    {"other_libtorch", true, {"other_libtorch.so", "LibTorch 1.13, and this ssl-run against 2."}},
    {"bad_default", true, {"bad_default.so", "the default of limit is 'ten'"}},
    {"reserved_option", true, {"reserved_option.so", "'wiring'"}},
    {"unknown_knob", true, {"plugins.unknown_knob.turn is 'temprature'", "closest: temperature"}},
    {"writes_loss", true, {"plugins.writes_loss.to is 'loss', which the host already writes"}},
    {"changes_outputs", true, {"'outputs.*', which an option of type mutable_tensors cannot hold"}},
    {"loss_without_on_loss", true, {"does not handle on_loss"}},
    {"never_runs", true, {"handles no event and provides no method"}},
    {"no_manifest", true, {"no_manifest.so", "no manifest"}},
    {"null_table", false, {"null_table.so", "its table is NULL"}},
    {"short_table", false, {"short_table.so", "too short"}},
    {"null_function", false, {"null_function.so", "lacks on_step"}},
    {"missing_export", false, {"missing_export.so", "lacks on_end"}},
    {"other_manifest", false, {"other_manifest.so", "another manifest"}},
    {"state_without_functions", false, {"state_without_functions.so", "lacks save_state"}},
    {"no_entry_point", false, {"no_entry_point.so", "does not export sslrun_hook_entry"}},
    {"unresolved_symbol", false, {"unresolved_symbol.so", "checkpoint_model_that_nobody_wrote"}},
    {"crashes_when_loaded", false, {"hook 'crashes_when_loaded' crashed with SIG", "start-up code"}},
    {"selects_nothing", false, {"'parameters.trunk.layer9.*', which matches no tensor", "parameters.trunk.layer1"}},
};

class BrokenHook : public Workspace, public testing::WithParamInterface<Broken> {};

TEST_P(BrokenHook, IsRefusedBeforeTheFirstStep) {
  const Broken& broken = GetParam();
  const Words flags = Words{"--plugins", test_hook(broken.hook)} + broken.flags;
  const Words before = list("");
  EXPECT_EQ(ssl_run(Words{"check", "run.yaml"} + flags).status, broken.manifest_is_enough ? 2 : 0);
  ssl_run({"inspect", test_hook(broken.hook)});
  EXPECT_EQ(list(""), before) << "check and inspect run no code of the hook's, and write nothing";

  EXPECT_THAT(train(flags), exits_with(2, broken.says + Words{"fix: ", "nothing was trained"}));
  // Binding comes before constructors.
  EXPECT_EQ(exists("loaded-" + broken.hook), !broken.manifest_is_enough && broken.hook != "unresolved_symbol");
  EXPECT_FALSE(exists("out"));
  if (broken.manifest_is_enough) return;
  EXPECT_THAT(train(flags + Words{"--no-rehearsal"}), exits_with(2, broken.says));
  EXPECT_FALSE(exists("out"));
}

INSTANTIATE_TEST_SUITE_P(, BrokenHook, testing::ValuesIn(kBroken), testing::PrintToStringParamName());

using Refusal = Workspace;

TEST_F(Refusal, OfAMissingProviderLoadsNeitherLibTorchNorAnyHook) {
  const Finished refused = ssl_run({"run.yaml", "--without", "checkpoint"}, {"LD_DEBUG=files"});
  EXPECT_THAT(refused, Exits(2, "'nan_check' requires checkpoint_model", "--plugins checkpoint", "file=libc.so"));
  for (const char* library : {"libtorch", "libc10", "engine.so", "nan_check.so"})
    EXPECT_THAT(refused.err, Not(HasSubstr(library)));
  EXPECT_THAT(ssl_run({"run.yaml"}, {"LD_DEBUG=files"}), Exits(0, "libtorch", "nan_check.so"))
      << "the trace does show them";
}

TEST_F(Refusal, NamesAFileThatIsCutOffAnywhere) {
  const std::string whole = read(test_hook("counter"));
  for (const size_t size : {size_t{10}, size_t{100}, whole.size() / 2, whole.size() - 1}) {
    write("cut.so", whole.substr(0, size));
    EXPECT_THAT(train({"--plugins", "cut.so"}), Exits(2, "cut.so", "cut off")) << size;
  }
}

TEST_F(Refusal, NamesAFileForAnotherArchitecture) {
  std::string bytes = read(test_hook("counter"));
  bytes[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(EM_RISCV);
  write("other.so", bytes);
  EXPECT_THAT(train({"--plugins", "other.so"}), Exits(2, "other.so", "another architecture, RISC-V"));
}

TEST_F(Refusal, NamesWhatIsNoLibrary) {
  write("empty.so", "");
  write("text.so", "int main() {}\n");
  fs::create_directory(path("folder.so"));
  EXPECT_THAT(train({"--plugins", "empty.so,text.so,folder.so,absent.so,chekpoint"}),
              Exits(2, "empty.so: it is empty", "text.so: it is not an ELF file", "folder.so: it is not a regular file",
                    "absent.so: No such file", "closest: checkpoint", "5 problems"));
}

TEST_F(Refusal, OfAMetricThatNeverComesListsThoseThatDo) {
  const Words monitor = {"--set", "plugins.plateau.monitor=knn/top1"};
  EXPECT_THAT(train({"--set", "plugins.plateau.monitor=knn/tpo1"}),
              Exits(2, "plugins.plateau.monitor is 'knn/tpo1', which this run never produces", "closest: knn/top1"));
  EXPECT_THAT(train(monitor + Words{"--set", "eval.knn=off"}),
              Exits(2, "turn eval.knn on", "loss, lr, images_per_s, linear/top1"));
  EXPECT_THAT(train(monitor + Words{"--set", "eval.knn.every_epochs=5", "--set", "train.epochs=6"}), Exits(0));
  EXPECT_EQ(column("knn/top1").size(), 2);
}

}  // namespace
}  // namespace support
