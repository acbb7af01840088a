find_package(OpenMP REQUIRED COMPONENTS CXX)

# Plain loops over memory. They see no LibTorch header, so they compile quickly.
add_library(engine_kernels STATIC
  kernels/attention.cpp kernels/batch_norm.cpp kernels/convolution.cpp kernels/convolution_weight.cpp kernels/lbfgs.cpp
  kernels/linear.cpp kernels/max_pool.cpp kernels/stem.cpp kernels/tiles.cpp kernels/tokens.cpp
  kernels/winograd.cpp kernels/winograd_points.cpp)
target_link_libraries(engine_kernels PUBLIC core_base)
# The flag, and not OpenMP's target: that names the compiler's runtime by its path, and LibTorch's own must be the one.
target_compile_options(engine_kernels PRIVATE ${OpenMP_CXX_FLAGS})
target_link_options(engine_kernels INTERFACE ${OpenMP_CXX_FLAGS})
# A loop that compares floats is vectorised only if a comparison may not trap. NaN and infinity keep their meaning.
target_compile_options(engine_kernels PRIVATE -fno-trapping-math -fno-math-errno)

add_library(engine_objects OBJECT
  autograd.cpp batch_norm.cpp engine.cpp evaluation.cpp layers.cpp optimizers.cpp pass.cpp precision.cpp
  registry.cpp step.cpp gpu/device.cpp gpu/intake.cpp operations/images.cpp operations/rows.cpp
  parallel/blocks.cpp parallel/buckets.cpp parallel/c10d.cpp parallel/peers.cpp parallel/supply.cpp)
add_subdirectory(methods)
add_subdirectory(trunks)
target_link_libraries(engine_objects PUBLIC engine_kernels LibTorch::cpu)
# These only call LibTorch, whose headers are most of what there is to compile. pip's torch has fmt's headers among its
# own, of another version than the library that the rest links.
target_compile_options(engine_objects PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(engine_objects PRIVATE FMT_HEADER_ONLY)

set_source_files_properties(parallel/c10d.cpp PROPERTIES
  COMPILE_DEFINITIONS USE_C10D_GLOO INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/parallel/gloo_stand_ins)
if(SSLRUN_CUDA)
  target_sources(engine_objects PRIVATE gpu/cuda.cpp)
  list(TRANSFORM LibTorch_CUDA_INCLUDE_DIRS PREPEND -isystem)
  set_source_files_properties(gpu/cuda.cpp PROPERTIES
    COMPILE_DEFINITIONS USE_C10D_NCCL COMPILE_OPTIONS "${LibTorch_CUDA_INCLUDE_DIRS}")
  target_link_libraries(engine_objects PUBLIC LibTorch::cuda)
else()
  target_sources(engine_objects PRIVATE gpu/none.cpp)
endif()

add_library(engine MODULE)
target_link_libraries(engine PRIVATE engine_objects)
target_link_options(engine PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/engine.map LINKER:--no-undefined)
set_target_properties(engine PROPERTIES
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/engine.map
  INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(product engine)
install(TARGETS engine DESTINATION lib/sslrun)
