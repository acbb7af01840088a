# These see the engine as the host does, so they need no LibTorch header.
add_tests(model_tests ../inference/commands_test.cpp methods_test.cpp runs_test.cpp trunks_test.cpp ../ranks/rig.cpp
  LINK engine_rig test_support core_model)
add_dependencies(model_tests product hook_script)

add_tests(pretrained_tests pretrained_test.cpp scores_test.cpp ../ranks/rig.cpp LINK engine_rig test_support core_train)
add_dependencies(pretrained_tests product hook_script)
add_script_tests(Hub hub.sh)
add_script_tests(InPython in_python.sh)

add_tests(loss_tests losses_test.cpp LINK engine_rig engine_objects)
