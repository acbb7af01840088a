cmake_minimum_required(VERSION 3.20)
project(@name@ LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# An unused function is most often a handler that the declaration lacks.
add_compile_options(-Wall -Wextra -Werror=unused-function)

# To use another ssl-run, give its folder as -DCMAKE_PREFIX_PATH.
find_package(sslrun 0.1 REQUIRED HINTS "@sdk@")

sslrun_add_hook(hook @name@.c)
set_target_properties(hook PROPERTIES OUTPUT_NAME @name@)

enable_testing()
add_executable(hook_test @name@_test.c @name@.c)
target_link_libraries(hook_test PRIVATE sslrun::testing)
add_test(NAME hook_test COMMAND hook_test)
