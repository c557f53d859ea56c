#pragma once

#include "gpudiag/model/private_names.hpp"

namespace gpudiag {

/// This host's name, the names and homes of this user and of whoever ran sudo, and the environment's secrets.
PrivateNames read_private_names();

}  // namespace gpudiag
