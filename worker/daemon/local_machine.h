// The real Machine (worker/driver/machine.h): this host's clock, its device,
// and the data files that it reads from its disks, from S3 or from the
// coordinator.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "common/data/loader/streamed_rows.h"
#include "common/encoder/vector_cache.h"
#include "worker/daemon/activity.h"
#include "worker/daemon/fitness.h"
#include "worker/daemon/options.h"
#include "worker/daemon/work_watch.h"
#include "worker/driver/machine.h"
#include "worker/net/connections.h"

namespace lockstep::worker {

// Only the working thread may call it. The references must outlive it, and it
// must outlive the scanners and rows that it returns.
class LocalMachine final : public Machine {
 public:
  LocalMachine(const WorkerOptions& options, DataRoots roots,
               const Connections& connections, const Activity& activity,
               WorkWatch& watch, Fitness& fitness);

  // How many tasks of a first pass it does at once.
  int scan_threads() const;

  absl::Time Now() override { return SteadyNow(); }
  std::unique_ptr<Scanner> NewScanner(const v1::PlanOrder& order) override;
  absl::Status FetchVocabularies(const v1::StoredFile& file,
                                 v1::Encoding& encoding) override;
  absl::StatusOr<std::unique_ptr<LaneRows>> OpenRows(
      const v1::TrainOrder& order,
      const std::function<void(double)>& progress) override;
  void DropCaches() override { text_vectors_.reset(); }
  absl::StatusOr<Device*> NewDevice() override;
  void Examine(MachinePart part) override { fitness_.Test(part); }

 private:
  ReadOptions ReadOptionsFor(const v1::Upload& upload, int threads);
  // Makes `reading` pass the job's text through its encoder.
  absl::Status AddTextEncoder(const std::function<void(double)>& progress,
                              ReadOptions& reading);

  const WorkerOptions& options_;
  const DataRoots roots_;
  const Connections& connections_;
  const Activity& activity_;
  WorkWatch& watch_;
  Fitness& fitness_;

  std::unique_ptr<Device> device_;
  // It outlasts the rows, so that a worker which gets more lanes encodes only
  // the new texts.
  std::shared_ptr<VectorCache> text_vectors_;
  int64_t encoding_reports_ = 0;
};

}  // namespace lockstep::worker
