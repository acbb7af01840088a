find_package(OpenMP REQUIRED COMPONENTS CXX)

# Plain loops over memory. They see no LibTorch header, so they compile quickly.
add_library(engine_kernels STATIC
  cpu/attention.cpp cpu/batch_norm.cpp cpu/convolution.cpp cpu/convolution_weight.cpp cpu/int16.cpp
  cpu/lbfgs.cpp cpu/linear.cpp cpu/max_pool.cpp cpu/softmax.cpp cpu/stem.cpp cpu/tiles.cpp cpu/tokens.cpp
  cpu/winograd.cpp cpu/winograd_points.cpp cpu/winograd_weight.cpp)
target_link_libraries(engine_kernels PUBLIC core_base)
# The flag, and not OpenMP's target: that names the compiler's runtime by its path, and LibTorch's own must be the one.
target_compile_options(engine_kernels PRIVATE ${OpenMP_CXX_FLAGS})
target_link_options(engine_kernels INTERFACE ${OpenMP_CXX_FLAGS})
# A loop that compares floats is vectorised only if a comparison may not trap. NaN and infinity keep their meaning.
target_compile_options(engine_kernels PRIVATE -fno-trapping-math -fno-math-errno)

add_library(engine_objects OBJECT
  base/autograd.cpp base/precision.cpp base/registry.cpp base/tensor.cpp
  nn/batch_norm.cpp nn/functional_images.cpp nn/functional_rows.cpp nn/layers.cpp nn/pass.cpp nn/positions.cpp
  nn/transformer.cpp
  parallel/c10d.cpp parallel/collectives.cpp parallel/data_parallel.cpp parallel/gradient_buckets.cpp
  parallel/gpu_group.cpp parallel/running_statistics.cpp parallel/sharded_weights.cpp
  parallel/gradient_sums.cpp parallel/weight_casts.cpp
  cuda/column_sums.cpp cuda/fused_images.cpp cuda/fused_losses.cpp cuda/fused_tokens.cpp cuda/phase_timer.cpp
  cuda/prefetcher.cpp cuda/tensor_list.cpp
  eval/scores.cpp catalog.cpp device.cpp encoder.cpp engine.cpp passes.cpp step.cpp tensor_names.cpp
  methods/losses.cpp methods/masks.cpp methods/networks.cpp methods/prototype_loss.cpp methods/self_distillation.cpp
  optim/optimizer.cpp python/python_module.cpp trunks/load_weights.cpp trunks/trunk.cpp ${component_sources})
target_link_libraries(engine_objects PUBLIC core_model core_ranks engine_kernels LibTorch::cpu)
compile_in_batches(engine_objects 22)
optimize_lightly(engine_objects)
# pip's torch has fmt's headers among its own, of another version than the library that the rest links.
target_compile_definitions(engine_objects PRIVATE FMT_HEADER_ONLY)

set_source_files_properties(parallel/c10d.cpp PROPERTIES
  COMPILE_DEFINITIONS USE_C10D_GLOO INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/parallel/gloo_stand_ins)
if(SSLRUN_CUDA)
  target_sources(engine_objects PRIVATE cuda/backend.cpp cuda/nccl.cpp)
  list(TRANSFORM LibTorch_CUDA_INCLUDE_DIRS PREPEND -isystem)
  set_source_files_properties(cuda/backend.cpp cuda/nccl.cpp PROPERTIES
    COMPILE_DEFINITIONS USE_C10D_NCCL COMPILE_OPTIONS "${LibTorch_CUDA_INCLUDE_DIRS}")
  target_link_libraries(engine_objects PUBLIC LibTorch::cuda)

  target_sources(engine_objects PRIVATE cuda/graphs.cpp cuda/kernel_images.cpp)
  set_source_files_properties(cuda/graphs.cpp cuda/kernel_images.cpp PROPERTIES
    COMPILE_OPTIONS "${LibTorch_CUDA_INCLUDE_DIRS}")
  add_executable(compile_kernels cuda/compile_kernels.cpp)
  target_compile_options(compile_kernels PRIVATE ${LibTorch_CUDA_INCLUDE_DIRS})
  target_link_libraries(compile_kernels PRIVATE ${LibTorch_NVRTC_LIBRARY})
  set(kernel_folder ${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels)
  set(kernel_headers arguments.hpp intrinsics.cuh sweep.cuh vectors.cuh)
  list(TRANSFORM kernel_headers PREPEND ${kernel_folder}/)
  foreach(name IN ITEMS attention batch_norm columns images layer_norm rows tensor_lists)
    add_custom_command(OUTPUT ${name}_images.cpp COMMAND compile_kernels ${kernel_folder}/${name}.cu ${name}_images.cpp
      DEPENDS compile_kernels ${kernel_folder}/${name}.cu ${kernel_headers})
    target_sources(engine_objects PRIVATE ${name}_images.cpp)
    set_source_files_properties(${name}_images.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
else()
  target_sources(engine_objects PRIVATE cuda/no_backend.cpp cuda/no_nccl.cpp)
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
