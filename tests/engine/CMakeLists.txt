add_library(engine_rig STATIC rig.cpp)
target_link_libraries(engine_rig PUBLIC core_config PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(engine_rig PRIVATE SSLRUN_ENGINE="$<TARGET_FILE:engine>")
add_dependencies(engine_rig engine)

# These see the engine as the host does, so they need no LibTorch header.
add_tests(engine_tests evaluation_test.cpp optimizers_test.cpp precision_test.cpp step_test.cpp
  LINK engine_rig engine_kernels)

# These hold it to plain LibTorch.
add_tests(engine_reference_tests operations_test.cpp reference_test.cpp LINK engine_rig engine_objects)
