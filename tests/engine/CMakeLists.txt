add_library(engine_rig STATIC rig.cpp)
target_link_libraries(engine_rig PUBLIC core_config PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(engine_rig PRIVATE SSLRUN_ENGINE="$<TARGET_FILE:engine>")
add_dependencies(engine_rig engine)

# These see the engine as the host does, so they need no LibTorch header.
add_tests(engine_tests evaluation_test.cpp optimizers_test.cpp precision_test.cpp step_test.cpp
  LINK engine_rig engine_kernels)

# These hold it to plain LibTorch.
add_tests(engine_reference_tests gpu_group_test.cpp images_test.cpp reference_test.cpp rows_test.cpp
  sharded_weights_test.cpp LINK engine_rig engine_objects)

# The kernels follow LibTorch's choice of instructions, and oneDNN has a limit of its own. So this gives both the other
# paths that this CPU can take.
set(operations BatchNorm.* MaxPool.* Convolution.* Linear.* Attention.* LayerNorm.* Branch.* Gelu.* UnitRows.*)
list(JOIN operations : operations)
foreach(name_and_limits Plain:ATEN_CPU_CAPABILITY=default Avx2:ATEN_CPU_CAPABILITY=avx2:ONEDNN_MAX_CPU_ISA=AVX2)
  string(REPLACE : ";" limits ${name_and_limits})
  list(POP_FRONT limits name)
  add_test(NAME Operations.AreRightOn${name} COMMAND engine_reference_tests --gtest_filter=${operations})
  set_tests_properties(Operations.AreRightOn${name} PROPERTIES ENVIRONMENT "${limits}")
endforeach()
