cmake_minimum_required(VERSION 3.20)
project(example_hooks LANGUAGES C CXX)

if(NOT TARGET sslrun::sdk)
  find_package(sslrun 0.1 REQUIRED COMPONENTS torch)
endif()

sslrun_add_hook(auxiliary_head auxiliary_head.cpp)
target_link_libraries(auxiliary_head PRIVATE sslrun::torch)
sslrun_add_hook(gradual_unfreezing gradual_unfreezing.cpp)
sslrun_add_hook(mixup mixup.cpp)
sslrun_add_hook(progressive_resizing progressive_resizing.c)
sslrun_add_hook(pruning pruning.cpp)
sslrun_add_hook(weight_averaging weight_averaging.cpp)
