# Instruments the product outside core/engine. `tools/test --sanitize` builds with this, and runs it.
#
# The engine, the tests and their hooks keep the very commands of a plain build, so that ccache already has them.
set(SSLRUN_SANITIZE "" CACHE STRING "Build with sanitizers: address (ASan, LSan and UBSan) or thread")

if(SSLRUN_SANITIZE STREQUAL "")
  return()
elseif(SSLRUN_SANITIZE STREQUAL address)
  # The vptr check takes a class to be two when a program and a library that it opens each hide its type.
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr -fno-sanitize-recover=all)
  set(left_plain core/engine tools/benchmarks)
elseif(SSLRUN_SANITIZE STREQUAL thread)
  # Hooks run on the loop's thread alone.
  set(sanitizers -fsanitize=thread)
  set(left_plain core/engine core/testing plugins tools/benchmarks)
else()
  message(FATAL_ERROR "SSLRUN_SANITIZE is '${SSLRUN_SANITIZE}', expected address, thread or nothing")
endif()

function(sanitize_target target)
  target_compile_options(${target} PRIVATE ${sanitizers} -O0 -g1)
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(${target} PUBLIC ${sanitizers})
endfunction()

function(sanitize_folder folder)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
  if(name IN_LIST left_plain)
    return()
  endif()
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(UTILITY|INTERFACE_LIBRARY)$")
      sanitize_target(${target})
    endif()
  endforeach()
  get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(each IN LISTS below)
    sanitize_folder(${each})
  endforeach()
endfunction()

foreach(folder IN ITEMS core plugins tools)
  sanitize_folder(${PROJECT_SOURCE_DIR}/${folder})
endforeach()

# The linker keeps the first copy of an inline function, which is the test's. A plain copy of the atomics of std::future
# would hide from TSan what they order.
if(SSLRUN_SANITIZE STREQUAL thread AND TARGET store_tests)
  sanitize_target(store_tests)
endif()
