#include "worker/daemon/file_scanner.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/spec/vocabularies.h"
#include "common/job/data_needs.h"
#include "common/os/fault_point.h"
#include "glog/logging.h"

namespace lockstep::worker {
namespace {

class FileScanner final : public Scanner {
 public:
  FileScanner(v1::PlanOrder order, const ReadOptions& options,
              std::string log_prefix, Machine& machine)
      : order_(std::move(order)),
        machine_(machine),
        log_prefix_(std::move(log_prefix)),
        options_(options),
        storage_(options.storage) {}
  ~FileScanner() override {
    LOG(INFO) << log_prefix_ << "did " << done_ << " tasks of the first pass";
  }

  absl::StatusOr<std::unique_ptr<Planner>> NewPlanner() override {
    FaultPoint("planning");
    v1::ModelStart start;
    *start.mutable_pretrained() = order_.pretrained();
    if (order_.has_encoding()) *start.mutable_encoding() = order_.encoding();
    if (LacksVocabularies(start.encoding())) {
      ABSL_RETURN_IF_ERROR(
          machine_.FetchVocabularies(order_.ids(), *start.mutable_encoding()));
    }
    return Planner::Start(storage_, order_.job(), start);
  }

  absl::StatusOr<std::vector<v1::ScanResult>> Scan(
      absl::Span<const v1::ScanTask> tasks) override {
    for (size_t i = 0; i < tasks.size(); ++i) FaultPoint("scan-task", ++done_);
    return RunScanTasks(storage_, DataConfigOf(order_.job()), tasks,
                        options_.threads, options_.interrupted);
  }

 private:
  const v1::PlanOrder order_;
  Machine& machine_;
  const std::string log_prefix_;
  const ReadOptions options_;
  const Storage storage_;
  int64_t done_ = 0;
};

}  // namespace

std::unique_ptr<Scanner> NewFileScanner(const v1::PlanOrder& order,
                                        const ReadOptions& options,
                                        std::string log_prefix,
                                        Machine& machine) {
  return std::make_unique<FileScanner>(order, options, std::move(log_prefix),
                                       machine);
}

}  // namespace lockstep::worker
