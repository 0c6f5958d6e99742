// What a worker receives.
#pragma once

#include <variant>

#include "proto/worker.pb.h"

namespace lockstep {

using Incoming = std::variant<v1::CoordinatorMessage, v1::PeerMessage>;

}  // namespace lockstep
