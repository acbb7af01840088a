add_test_hook(on_rank on_rank.cpp)
add_test_hook(penalty penalty.cpp)
foreach(variant IN ITEMS calls_first declares_first has_output own_state provides_on_first saves_on_first)
  add_test_hook(${variant} placed.c ${variant})
endforeach()
get_directory_property(hooks BUILDSYSTEM_TARGETS)

add_tests(ranks_tests batch_norm_test.cpp failures_test.cpp gpu_test.cpp launchers_test.cpp results_test.cpp rig.cpp
  ../hooks/tensor_exporter_test.cpp
  LINK test_support core_train)
add_dependencies(ranks_tests product ${hooks})
