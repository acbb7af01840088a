# Nearly all of this runs once, at start-up, and compiles in half the time at -O1. The few files that work at every step
# keep the build type's own level.
set(runs_at_every_step
  hooks/dispatch.cpp base/tensor_view.cpp)

function(add_core_library name)
  add_library(${name} STATIC ${ARGN})
  list(REMOVE_ITEM ARGN ${runs_at_every_step})
  if(NOT SSLRUN_SANITIZE)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

set(base_sources
  config/keys.cpp config/node.cpp base/files.cpp base/install_paths.cpp base/problems.cpp base/text.cpp base/memory.cpp
  base/tensor_view.cpp)
add_core_library(core_base ${base_sources})
target_include_directories(core_base PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(core_base PUBLIC fmt::fmt)

add_core_library(core_config
  config/data_section.cpp config/layers.cpp config/methods.cpp config/model_section.cpp config/optimizers.cpp
  config/settings.cpp config/trunks.cpp config/views_section.cpp config/yaml.cpp)
target_link_libraries(core_config PUBLIC core_base PRIVATE yaml-cpp::yaml-cpp)

set(runtime_sources
  hooks/dispatch.cpp hooks/lender.cpp hooks/loss_term.cpp hooks/manifest.cpp hooks/maths.cpp hooks/method.cpp
  hooks/runtime.cpp hooks/table.cpp hooks/tensor_table.cpp hooks/values.cpp hooks/whole.cpp)
add_core_library(core_hooks ${runtime_sources}
  hooks/catalog.cpp hooks/choose.cpp hooks/elf.cpp hooks/instance.cpp hooks/link.cpp hooks/load.cpp hooks/order.cpp
  hooks/ranks.cpp)
target_link_libraries(core_hooks PUBLIC core_base sslrun::sdk PRIVATE core_store Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(core_hooks PRIVATE BOOST_DLL_USE_STD_FS)

add_core_library(core_store
  base/digest.cpp store/checkpoint.cpp store/export.cpp store/json.cpp store/record.cpp store/run_folder.cpp
  store/safetensors.cpp store/shelf.cpp)
target_include_directories(core_store SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(core_store PUBLIC core_base nlohmann_json::nlohmann_json Threads::Threads PRIVATE ${SODIUM_LIBRARY})

add_subdirectory(data)
add_subdirectory(ranks)
add_subdirectory(packs)
add_subdirectory(models)

add_core_library(core_task
  task/conformance.cpp task/crash.cpp task/evaluation.cpp task/features.cpp task/fit.cpp task/inputs.cpp
  task/job.cpp task/linkage.cpp
  task/loop.cpp task/plan.cpp task/plan_data.cpp task/plan_hooks.cpp task/rehearsal.cpp task/rules.cpp task/saver.cpp
  task/services.cpp task/session.cpp task/signals.cpp task/situations.cpp task/start.cpp task/state.cpp task/step.cpp
  task/summary.cpp task/together.cpp task/train.cpp task/trial.cpp task/votes.cpp)
target_link_libraries(core_task PUBLIC core_data core_hooks core_models core_packs core_ranks core_store)
set_property(SOURCE task/plan.cpp APPEND PROPERTY COMPILE_DEFINITIONS SSLRUN_LIBTORCH_VERSION="${LibTorch_VERSION}")

list(TRANSFORM base_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM runtime_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_subdirectory(testing)
if(SSLRUN_ENGINE)
  add_subdirectory(engine)
endif()
