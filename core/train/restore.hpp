// Puts a checkpoint's parts back into a run. Hooks named in `reset` keep the state that they were created with.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/store/checkpoint.hpp"
#include "core/train/parameter_groups.hpp"

namespace core {

// Refuses a model of another shape.
void restore_tensors(TensorTable& table, const Checkpoint& checkpoint, const Names& reset);

void restore_scalars(Scalars& scalars, const CheckpointRecord& record, const Names& reset);
void restore_frozen(ParameterGroups& groups, ModuleHolds& holds, const Runtime& runtime, const CheckpointRecord& record,
                    const Names& reset);

// Refuses a state that its hook cannot load.
void restore_hooks(Dispatcher& dispatcher, const World& world, const Checkpoint& checkpoint, const Names& reset);

}  // namespace core
