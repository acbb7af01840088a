#pragma once

namespace core {

// This rank's part of the cores that it may use, unless a scheduler or the user has said how many.
int available_threads(int local_ranks = 1);

}  // namespace core
