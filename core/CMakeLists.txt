# A library for each folder, from the lowest layer to the highest.
set(runs_at_every_step base/tensor_view.cpp hooks/runtime/dispatch.cpp)

# The stand-in host is built from these too.
set(stand_in_base base/files.cpp base/memory.cpp base/problems.cpp base/tensor_view.cpp base/text.cpp)
set(stand_in_config config/keys.cpp config/node.cpp)
set(stand_in_hooks
  hooks/manifest/hook_method.cpp hooks/manifest/manifest.cpp hooks/manifest/own_parameters.cpp hooks/native/table.cpp
  hooks/runtime/dispatch.cpp hooks/runtime/metric_families.cpp
  hooks/runtime/full_tensors.cpp hooks/runtime/loss_term.cpp hooks/runtime/runtime.cpp hooks/runtime/tensor_exporter.cpp
  hooks/runtime/tensor_services.cpp hooks/runtime/tensor_table.cpp hooks/runtime/values.cpp)

add_core_library(core_base ${stand_in_base}
  base/digest.cpp base/install_paths.cpp base/json.cpp base/memory_limit.cpp base/program.cpp base/progress.cpp
  base/python.cpp  base/shared_library.cpp base/signals.cpp)
target_include_directories(core_base PUBLIC ${PROJECT_SOURCE_DIR} ${generated_root})
target_include_directories(core_base SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(core_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE Boost::headers ${SODIUM_LIBRARY} ${CMAKE_DL_LIBS})

list(TRANSFORM component_sources PREPEND config/ OUTPUT_VARIABLE specs)
add_core_library(core_config ${stand_in_config} ${specs}
  config/components.cpp config/data_section.cpp config/eval_section.cpp config/knobs.cpp config/layers.cpp config/model_section.cpp
  config/kind_views.cpp config/python_parts.cpp config/settings.cpp config/views_section.cpp config/yaml.cpp)
target_link_libraries(core_config PUBLIC core_base PRIVATE yaml-cpp::yaml-cpp)

add_subdirectory(data)
add_subdirectory(http)

add_core_library(core_ranks
  ranks/diagnosis.cpp ranks/distributed_world.cpp ranks/launcher.cpp ranks/rank_info.cpp ranks/rendezvous.cpp
  ranks/roll_call.cpp ranks/slurm.cpp ranks/store_process.cpp ranks/threads.cpp ranks/watchdog.cpp)
target_link_libraries(core_ranks PUBLIC core_config Threads::Threads)

add_core_library(core_store
  store/checkpoint.cpp store/checkpoint_store.cpp store/export.cpp store/record.cpp store/run_folder.cpp
  store/pickle.cpp store/safetensors.cpp store/torch_file.cpp)
target_link_libraries(core_store PUBLIC core_base Threads::Threads)

# store/zip.hpp says why this is not part of the program.
find_package(LibArchive REQUIRED)
add_module(zip store/libarchive/zip.cpp LINK LibArchive::LibArchive)

add_core_library(core_upload upload/bucket_run.cpp upload/download.cpp upload/left_behind.cpp upload/run_copier.cpp upload/uploader.cpp)
target_link_libraries(core_upload PUBLIC core_http core_store)

add_core_library(core_hooks ${stand_in_hooks}
  hooks/link/catalog.cpp hooks/link/choose.cpp hooks/link/link.cpp hooks/link/order.cpp hooks/link/rank_rules.cpp
  hooks/link/required_hook.cpp
  hooks/manifest/host_services.cpp hooks/manifest/instance.cpp hooks/native/elf.cpp hooks/native/load.cpp
  hooks/python/python_hook.cpp)
target_link_libraries(core_hooks PUBLIC core_config sslrun::sdk)

add_core_library(core_model
  model/check.cpp model/engine_library.cpp model/run_weights.cpp model/scores.cpp model/told_by_weights.cpp
  model/trunk_keys.cpp model/weight_names.cpp model/weights.cpp model/weights_fit.cpp)
target_link_libraries(core_model PUBLIC core_config core_http core_store)
target_compile_definitions(core_model PRIVATE SSLRUN_LIBTORCH_VERSION="${LibTorch_VERSION}" SSLRUN_HAS_CUDA=$<BOOL:${SSLRUN_CUDA}>)

add_subdirectory(packs)
add_subdirectory(testing)

add_core_library(core_inference
  inference/feature_writer.cpp inference/frozen_trunk.cpp inference/loading_code.cpp
  inference/exported_trunk.cpp inference/onnx_export.cpp inference/onnx_graph.cpp inference/transformers_export.cpp)
target_link_libraries(core_inference PUBLIC core_data core_model core_ranks)

add_core_library(core_startup
  startup/doubts.cpp startup/earlier_config.cpp startup/findings.cpp startup/gpu_step.cpp startup/job.cpp startup/plan.cpp startup/plan_data.cpp startup/plan_hooks.cpp
  startup/bucket_start.cpp startup/earlier_formats.cpp startup/pack_pins.cpp startup/resume_check.cpp startup/start_point.cpp)
target_link_libraries(core_startup PUBLIC core_data core_hooks core_model core_packs core_ranks core_upload)

add_core_library(core_train ${service_sources}
  train/batches.cpp train/eval_pictures.cpp train/media_log.cpp train/module_holds.cpp train/sampler.cpp
  train/loader_pace.cpp train/score_changes.cpp
  train/checkpoint_writer.cpp train/crash_guard.cpp train/disk_space.cpp train/ending.cpp train/eval_features.cpp
  train/evaluator.cpp train/inputs.cpp train/loop.cpp train/outcome.cpp train/parameter_groups.cpp train/restore.cpp train/rewinder.cpp
  train/run_tensors.cpp train/save_scheduler.cpp train/session.cpp train/state_dict.cpp train/summary.cpp
  train/train.cpp train/train_step.cpp train/votes.cpp)
target_link_libraries(core_train PUBLIC core_startup core_http)

add_core_library(core_rehearsal
  rehearsal/child_process.cpp rehearsal/coverage.cpp rehearsal/late_steps.cpp rehearsal/rehearsal.cpp
  rehearsal/situations.cpp rehearsal/validate.cpp rehearsal/validate_linkage.cpp)
target_link_libraries(core_rehearsal PUBLIC core_train)

if(SSLRUN_ENGINE)
  add_subdirectory(engine)
endif()
