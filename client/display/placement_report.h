#pragma once

#include "client/display/output.h"
#include "proto/client.pb.h"

namespace lockstep::client {

Json PlacementJson(const v1::Placement& placement);

// Appends the lines that `inspect` shows.
void DescribePlacement(const v1::Placement& placement, Table& table);

}  // namespace lockstep::client
