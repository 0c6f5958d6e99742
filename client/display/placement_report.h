// Reports a run's placement: how many workers the coordinator gave it and why,
// what it measured to decide, and where a step's time goes.
#pragma once

#include "client/display/output.h"
#include "proto/client.pb.h"

namespace lockstep::client {

Json PlacementJson(const v1::Placement& placement);

// Appends the rows that `inspect` shows.
void DescribePlacement(const v1::Placement& placement, Table& table);

}  // namespace lockstep::client
