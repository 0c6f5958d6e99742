// Real files whose rows say which they are, and what a cluster reads of them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/base/random.h"
#include "common/data/loader/loader.h"
#include "common/files/private_folder.h"
#include "common/train/batch_feed.h"

namespace lockstep::worker {

// A folder in which row i has the label i and the feature -i, among rows
// without a label.
class NumberedRows {
 public:
  // Into so many files, of random sizes, formats and row groups.
  NumberedRows(int64_t rows, int files, const Random& random);

  // A job on the folder that scales nothing.
  v1::JobSpec Job(std::vector<std::string> keys) const;
  const std::string& folder() const { return folder_->path(); }

 private:
  const std::unique_ptr<PrivateFolder> folder_;
};

v1::Plan PlanOf(const v1::JobSpec& job, const Storage& storage = Storage());

// A row's number, and its dropout key.
using SeenRow = std::pair<int64_t, uint64_t>;

// One worker's feed, with memory for a batch.
class TestFeed {
 public:
  TestFeed(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
           const ReadOptions& options);

  absl::StatusOr<std::vector<SeenRow>> Step(int64_t step);
  std::vector<SeenRow> Validation(int64_t epoch);

 private:
  BatchSlots slots();
  std::vector<SeenRow> Seen(int64_t count) const;

  const std::unique_ptr<LaneRows> rows_;
  BatchFeed feed_;
  std::vector<float> features_;
  std::vector<float> labels_;
  std::vector<uint64_t> keys_;
};

}  // namespace lockstep::worker
