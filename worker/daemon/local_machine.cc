#include "worker/daemon/local_machine.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/formats/id_tensors.h"
#include "common/job/data_needs.h"
#include "common/kernels/devices.h"
#include "common/kernels/profiler.h"
#include "common/os/fault_point.h"
#include "glog/logging.h"
#include "worker/core/held_run.h"
#include "worker/daemon/file_scanner.h"

namespace lockstep::worker {

LocalMachine::LocalMachine(const WorkerOptions& options, DataRoots roots,
                           const Connections& connections,
                           const Activity& activity, WorkWatch& watch,
                           Fitness& fitness)
    : options_(options),
      roots_(std::move(roots)),
      connections_(connections),
      activity_(activity),
      watch_(watch),
      fitness_(fitness) {}

int LocalMachine::scan_threads() const {
  return std::min(options_.threads, kMaxReaders);
}

std::unique_ptr<Scanner> LocalMachine::NewScanner(const v1::PlanOrder& order) {
  return NewFileScanner(order, ReadOptionsFor(order.upload(), scan_threads()),
                        activity_.LogPrefix(), *this);
}

absl::Status LocalMachine::FetchVocabularies(const v1::StoredFile& file,
                                             v1::Encoding& encoding) {
  const auto read = [this, reader = connections_.NewUploadReader(file.name())](
                        int64_t offset,
                        int64_t count) -> absl::StatusOr<std::string> {
    watch_.Begin();
    if (connections_.superseded()) return absl::CancelledError();
    return reader(offset, count);
  };
  v1::Encoding fetched = encoding;
  absl::Status status = ReadVocabularies({file.bytes(), read}, fetched);
  if (status.ok()) encoding = std::move(fetched);
  if (status.ok() || absl::IsCancelled(status)) return status;
  if (absl::IsInvalidArgument(status) || absl::IsDataLoss(status) ||
      absl::IsNotFound(status)) {
    return BadInput(
        "the coordinator's copy of the vocabularies is damaged or missing "
        "(%s); restore it from a backup, or train the job afresh",
        status.message());
  }
  return absl::AbortedError(absl::StrCat(
      "the coordinator did not send the vocabularies: ", status.message()));
}

absl::StatusOr<std::unique_ptr<LaneRows>> LocalMachine::OpenRows(
    const v1::TrainOrder& order, const std::function<void(double)>& progress) {
  const LaneRange held = LanesOf(order);
  LOG(INFO) << activity_.LogPrefix() << "reading lanes " << held.first << " to "
            << held.end() - 1;
  FaultPoint("loading");
  ReadOptions reading =
      ReadOptionsFor(order.upload(), std::min(options_.threads, kMaxReaders));
  reading.background_threads =
      std::min((options_.threads + 1) / 2, kMaxReaders);
  const bool encodes = order.upload().has_encoder();
  if (encodes) ABSL_RETURN_IF_ERROR(AddTextEncoder(progress, reading));
  auto rows = OpenLaneRows(DataConfigOf(order.job()), order.plan(), held,
                           PassCountsOf(order.job(), order.plan().train_rows()),
                           reading);
  LOG_IF(INFO, encodes) << activity_.LogPrefix() << "has encoded "
                        << text_vectors_->encoded() << " texts";
  return rows;
}

absl::Status LocalMachine::AddTextEncoder(
    const std::function<void(double)>& progress, ReadOptions& reading) {
  if (!text_vectors_) {
    ABSL_ASSIGN_OR_RETURN(
        text_vectors_,
        VectorCache::Open(reading.storage, options_.threads,
                          options_.cache_bytes, reading.interrupted));
  }
  reading.vectors = text_vectors_;
  // The encoder of one reader already keeps every thread busy.
  reading.threads = reading.background_threads = 1;
  if (progress) {
    reading.progress = [this, progress](double share) {
      FaultPoint("encoding", ++encoding_reports_);
      progress(share);
    };
  }
  return absl::OkStatus();
}

ReadOptions LocalMachine::ReadOptionsFor(const v1::Upload& upload,
                                         int threads) {
  // Readers ask this between blocks, so each call also shows progress.
  const auto interrupted = [this] {
    watch_.Begin();
    return connections_.superseded();
  };
  return {
      .storage = {.cache_folder = options_.cache_folder,
                  .where = options_.beside_user()
                               ? ""
                               : " on worker " + options_.name,
                  .upload = upload,
                  .read_upload = connections_.NewUploadReader(upload.file()),
                  .roots = roots_,
                  .cache_bytes = options_.cache_bytes},
      .cache_bytes = options_.cache_bytes,
      .threads = threads,
      .interrupted = interrupted};
}

// A device keeps its first error for good, so each generation gets a new one.
absl::StatusOr<Device*> LocalMachine::NewDevice() {
  device_.reset();
  ABSL_ASSIGN_OR_RETURN(device_, OpenDevice(options_.device, options_.threads));
  if (const char* const folder = std::getenv("LOCKSTEP_PROFILE")) {
    device_ = WithProfile(std::move(device_),
                          absl::StrCat(folder, "/", options_.name, ".txt"));
  }
  return device_.get();
}

}  // namespace lockstep::worker
