#include "core/packs/transfer.hpp"

extern "C" [[gnu::visibility("default")]] const core::packs::Transfer sslrun_transfer = {core::packs::untar,
                                                                                         core::packs::download};
