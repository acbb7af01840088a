// NCCL, through c10d. nccl.cpp implements it where LibTorch has CUDA, and no_nccl.cpp elsewhere.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <string>

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace core {

// Keeps c10d from ending the process when NCCL fails. It sets variables, so it must come before any thread.
void configure_nccl();

// The communicator is made in the first collective, which blocks until all ranks have joined and cannot be aborted.
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                            std::chrono::milliseconds timeout);

// What has gone wrong since a collective was queued, such as a lost connection; empty if nothing has. For any thread.
std::string asynchronous_error(c10d::Backend& nccl, c10::Device device);

}  // namespace core
