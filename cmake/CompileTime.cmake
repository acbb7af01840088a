# Most of the time of a build goes into headers: the standard library's, fmt's, GoogleTest's and, above all, LibTorch's.
# So a target's sources are compiled several at a time, as one file. No two of them may have a private name in common.
option(SSLRUN_UNITY "Compile several sources as one. Off, a first build takes much longer, and a rebuild of one file less." ON)

# A source with options or definitions of its own is always compiled alone. A batch size of 0 is all of them.
function(compile_in_batches target batch_size)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SSLRUN_UNITY} UNITY_BUILD_BATCH_SIZE ${batch_size})
endfunction()

# For code that runs once, or only calls LibTorch. It compiles in half the time at -O1.
function(optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Nearly all of the core runs once, at start-up. The sources in the variable `runs_at_every_step` get -O3.
function(add_core_library name)
  add_library(${name} STATIC ${ARGN})
  compile_in_batches(${name} 0)
  optimize_lightly(${name})
  if(NOT SSLRUN_SANITIZE)
    set_property(SOURCE ${runs_at_every_step} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
  endif()
endfunction()
