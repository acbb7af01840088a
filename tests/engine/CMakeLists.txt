add_library(engine_rig STATIC rig.cpp)
target_link_libraries(engine_rig PUBLIC core_config PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(engine_rig PRIVATE SSLRUN_ENGINE="$<TARGET_FILE:engine>")
add_dependencies(engine_rig engine)

# These see the engine as the host does, so they need no LibTorch header.
add_tests(engine_tests evaluation_test.cpp optimizers_test.cpp precision_test.cpp step_test.cpp
  LINK engine_rig engine_kernels)

# These hold it to plain LibTorch.
add_tests(engine_reference_tests gpu_group_test.cpp images_test.cpp int16_test.cpp reference_test.cpp
  rows_test.cpp sharded_weights_test.cpp LINK engine_rig engine_objects)

# The kernels follow LibTorch's choice of instructions, and oneDNN has a limit of its own. So this gives both the other
# paths that this CPU can take.
set(operations BatchNorm.* MaxPool.* Convolution.* Linear.* Attention.* LayerNorm.* Branch.* Gelu.* UnitRows.*
  Int16.*)
list(JOIN operations : operations)
foreach(name_and_limits Plain:ATEN_CPU_CAPABILITY=default Avx2:ATEN_CPU_CAPABILITY=avx2:ONEDNN_MAX_CPU_ISA=AVX2)
  string(REPLACE : ";" limits ${name_and_limits})
  list(POP_FRONT limits name)
  add_test(NAME Operations.AreRightOn${name} COMMAND engine_reference_tests --gtest_filter=${operations})
  set_tests_properties(Operations.AreRightOn${name} PROPERTIES ENVIRONMENT "${limits}")
endforeach()

# The GPU's kernels, compiled for the CPU. A load that a GPU would refuse as misaligned stops the test here too.
foreach(element IN ITEMS 0 1 2)
  add_library(emulated_kernels_${element} OBJECT gpu/emulated_kernels.cpp)
  target_include_directories(emulated_kernels_${element} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(emulated_kernels_${element} PRIVATE ELEMENT=${element})
  target_compile_options(emulated_kernels_${element} PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas
    -Wno-maybe-uninitialized -fsanitize=alignment -fsanitize-undefined-trap-on-error)
  target_link_libraries(emulated_kernels_${element} PRIVATE LibTorch::cpu)
endforeach()
find_package(Boost CONFIG REQUIRED COMPONENTS context)
add_tests(gpu_kernels_tests gpu/emulator.cpp gpu/kernels_test.cpp gpu/recorder.cpp gpu/steps_test.cpp
  LINK engine_rig engine_objects emulated_kernels_0 emulated_kernels_1 emulated_kernels_2 Boost::context)
set_source_files_properties(gpu/emulator.cpp PROPERTIES COMPILE_OPTIONS -O2)
