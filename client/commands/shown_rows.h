#pragma once

#include <cstddef>

#include "client/display/output.h"
#include "client/runs/submission.h"
#include "common/data/storage/storage.h"

namespace lockstep::client {

// The first labelled rows or windows of data.train, as the network gets them.
absl::StatusOr<Json> FirstRows(const Storage& storage,
                               const Submission& submission,
                               const v1::Plan& plan, size_t count);

}  // namespace lockstep::client
