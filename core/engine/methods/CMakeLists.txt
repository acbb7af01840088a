target_sources(engine_objects PRIVATE simclr.cpp)
