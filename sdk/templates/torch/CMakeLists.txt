cmake_minimum_required(VERSION 3.20)
project(@name@ LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra)

# To use another ssl-run, give its folder as -DCMAKE_PREFIX_PATH. For another copy of its LibTorch, -DSSLRUN_TORCH.
find_package(sslrun 0.1 REQUIRED COMPONENTS torch HINTS "@sdk@")

sslrun_add_hook(hook @name@.cpp)
target_link_libraries(hook PRIVATE sslrun::torch)
set_target_properties(hook PROPERTIES OUTPUT_NAME @name@)

# LibTorch's headers are slow to compile, so the test takes the hook's objects as they are.
enable_testing()
add_executable(hook_test @name@_test.cpp $<TARGET_OBJECTS:hook>)
target_link_libraries(hook_test PRIVATE sslrun::testing sslrun::torch)
add_test(NAME hook_test COMMAND hook_test)
