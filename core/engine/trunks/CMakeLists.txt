target_sources(engine_objects PRIVATE
  ../catalog.cpp convnet.cpp encoder.cpp import.cpp resnet.cpp torchscript.cpp transformer.cpp vit.cpp)
target_link_libraries(engine_objects PUBLIC core_models)
