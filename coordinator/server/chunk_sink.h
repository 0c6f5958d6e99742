// Where a download goes: a gRPC stream, or the body of a dashboard page.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// An error ends the download.
using ChunkSink = absl::FunctionRef<absl::Status(const v1::FileChunk&)>;

}  // namespace lockstep::coordinator
