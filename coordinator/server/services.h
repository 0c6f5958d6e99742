// The coordinator's gRPC services. The daemon must outlive them.
#pragma once

#include <memory>

#include "coordinator/daemon/daemon.h"

namespace grpc {
class Service;
}

namespace lockstep::coordinator {

std::unique_ptr<grpc::Service> NewRunsService(Daemon& daemon,
                                              int64_t max_upload_bytes);
std::unique_ptr<grpc::Service> NewWorkersService(Daemon& daemon);

}  // namespace lockstep::coordinator
