// The cost of one empty handler, through the trainer's own dispatch: its frame, its call site and its timing included.
#include <benchmark/benchmark.h>

#include "core/hooks/link/catalog.hpp"
#include "core/hooks/native/load.hpp"
#include "core/hooks/runtime/runtime.hpp"

namespace {

void empty_handlers(benchmark::State& state) {
  const core::HookFile file = core::find_hook(EMPTY_HOOK, {});
  const core::Instances instances(static_cast<size_t>(state.range(0)), {"empty", file, {}});
  const sslrun_run run{};
  core::CallSite call_site;
  core::World alone;
  core::Runtime runtime(run, call_site, alone);
  runtime.start(instances, core::load_tables(instances, call_site));
  for ([[maybe_unused]] const auto round : state) runtime.dispatcher().fire(core::Event::on_step);
  state.counters["per_handler"] = benchmark::Counter(
      static_cast<double>(state.range(0)), benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}

BENCHMARK(empty_handlers)->Arg(1)->Arg(5)->Arg(100)->Repetitions(5)->MinTime(0.2)->DisplayAggregatesOnly();

}  // namespace

BENCHMARK_MAIN();
