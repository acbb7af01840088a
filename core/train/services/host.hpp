// The host.* services that act on a run. hook.h says what each does.
//
// Each source NAME.cpp of this folder defines `void offer_NAME(const Host&)`, and the build finds it.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/checkpoint_writer.hpp"
#include "core/train/media_log.hpp"
#include "core/train/rewinder.hpp"
#include "core/train/votes.hpp"

namespace core {

// The parts that a service may choose from. They outlive the hooks; this struct does not.
struct Host {
  const Plan& plan;
  const Callbacks& callbacks;
  RunState& state;
  Runtime& runtime;
  World& world;
  Engine& engine;
  RankLog& log;
  Votes& votes;
  ParameterGroups& groups;
  ModuleHolds& holds;
  Rewinder& rewinder;
  CheckpointStore& store;
  CheckpointWriter& writer;
  MediaLog& media;
  std::function<std::string()> summary;
};

// Throws std::logic_error unless the services that are then offered are those of hook.h.
void offer_services(const Host& host);

#define SERVICE_FILE(name) void offer_##name(const Host& host);
#include "generated/service_files.inc"
#undef SERVICE_FILE

}  // namespace core
