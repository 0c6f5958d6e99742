// Encodes the first rows of a job's data as training would, for `lockstep check
// --show-rows`.
#pragma once

#include <cstddef>

#include "client/display/output.h"
#include "client/runs/submission.h"
#include "common/data/storage/storage.h"

namespace lockstep::client {

// Returns up to `count` of the first labelled rows or windows of data.train.
// Each is an object with the network's input and the labels.
absl::StatusOr<Json> FirstRows(const Storage& storage,
                               const Submission& submission,
                               const v1::Plan& plan, size_t count);

}  // namespace lockstep::client
