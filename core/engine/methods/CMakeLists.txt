target_sources(engine_objects PRIVATE
  barlow_twins.cpp byol.cpp dino.cpp mae.cpp moco.cpp simclr.cpp simsiam.cpp swav.cpp vicreg.cpp
  losses.cpp networks.cpp)
