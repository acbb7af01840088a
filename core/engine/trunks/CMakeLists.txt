target_sources(engine_objects PRIVATE convnet.cpp)
