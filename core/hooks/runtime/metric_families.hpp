// The members of the options of type `writes_each`.
#pragma once

#include "core/hooks/manifest/instance.hpp"
#include "core/hooks/runtime/scalars.hpp"
#include "core/hooks/runtime/tensor_table.hpp"

namespace core {

// Places among the metrics, by each name that the hook may give a member.
using Members = std::map<std::string, size_t, std::less<>>;

// Adds the family's metrics. `source` is null unless the members come from a selection. Refuses a family that is past
// the limit, and members whose metrics would have one name.
Members add_family(Scalars& scalars, const Instance& instance, const OptionSpec& family, const Selection* source,
                   const TensorTable& tensors);

// Refuses a hook that reads a member which a family of one of these hooks turns out not to have.
void check_members_read(Scalars& scalars, const Instances& instances, Problems& problems);

}  // namespace core
