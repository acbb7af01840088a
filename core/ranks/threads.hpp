#pragma once

namespace core {

// This rank's part of the cores that it may use, unless a scheduler or the user has said how many.
int available_threads(int local_ranks = 1);

// The cores that a rank with so many compute threads has for them and its loader. That is as many, except under
// torchrun, whose OMP_NUM_THREADS=1 says nothing of the cores.
int cores_with_loader(int threads, int local_ranks);

}  // namespace core
