#include "tests/worker/numbered_rows.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "arrow/builder.h"
#include "arrow/io/file.h"
#include "arrow/table.h"
#include "common/files/durable_file.h"
#include "common/job/data_needs.h"
#include "common/plan/planner.h"
#include "glog/logging.h"
#include "parquet/arrow/writer.h"
#include "tests/small_jobs.h"

namespace lockstep::worker {
namespace {

void WritePart(const std::string& stem, int64_t begin, int64_t end,
               const Random& random) {
  arrow::Int64Builder x;
  arrow::Int64Builder y;
  std::string csv = "x,y\n";
  for (int64_t row = begin; row < end; ++row) {
    if (random.Below(row + 2, 9) == 0) {
      CHECK(x.Append(1).ok() && y.AppendNull().ok());
      csv += "1,\n\n";
    }
    CHECK(x.Append(-row).ok() && y.Append(row).ok());
    absl::StrAppend(&csv, -row, ",", row, "\n");
  }
  if (random.Below(0, 3) == 0) {
    CHECK_EQ(WriteDurably(stem + ".csv", csv), absl::OkStatus());
    return;
  }
  const auto table = arrow::Table::Make(
      arrow::schema({{"x", arrow::int64()}, {"y", arrow::int64()}}),
      {*x.Finish(), *y.Finish()});
  CHECK(parquet::arrow::WriteTable(
            *table, arrow::default_memory_pool(),
            *arrow::io::FileOutputStream::Open(stem + ".parquet"),
            /*chunk_size=*/1 + (end - begin) / (1 + random.Below(1, 6)))
            .ok());
}

}  // namespace

NumberedRows::NumberedRows(int64_t rows, int files, const Random& random)
    : folder_(*PrivateFolder::Create()) {
  std::vector<int64_t> cuts = {0, rows};
  for (int i = 1; i < files; ++i) cuts.push_back(random.Below(i, rows + 1));
  std::ranges::sort(cuts);
  for (int i = 0; i < files; ++i) {
    WritePart(absl::StrFormat("%s/part-%04d", folder(), i), cuts[i],
              cuts[i + 1], random.Fork(i));
  }
}

v1::JobSpec NumberedRows::Job(std::vector<std::string> keys) const {
  keys.insert(keys.begin(), {"data.train=" + folder(), "data.standardize=false",
                             "data.standardize_label=false"});
  return SmallJob(keys);
}

v1::Plan PlanOf(const v1::JobSpec& job, const Storage& storage) {
  const auto plan = MakePlan(storage, job, {}, 1, [](const auto&) {});
  CHECK_EQ(plan.status(), absl::OkStatus());
  return *plan;
}

TestFeed::TestFeed(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
                   const ReadOptions& options)
    : rows_(OpenLaneRows(DataConfigOf(job), plan, held,
                         PassCountsOf(job, plan.train_rows()), options)
                .value()),
      feed_(job, plan, held, *rows_),
      features_(feed_.max_rows()),
      labels_(feed_.max_rows()),
      keys_(feed_.max_rows()) {}

BatchSlots TestFeed::slots() {
  return {absl::MakeSpan(features_), absl::MakeSpan(labels_),
          absl::MakeSpan(keys_)};
}

std::vector<SeenRow> TestFeed::Seen(int64_t count) const {
  std::vector<SeenRow> rows;
  for (int64_t slot = 0; slot < count; ++slot) {
    CHECK_EQ(features_.at(slot), -labels_[slot]);
    rows.emplace_back(labels_[slot], keys_[slot]);
  }
  return rows;
}

absl::StatusOr<std::vector<SeenRow>> TestFeed::Step(int64_t step) {
  ABSL_RETURN_IF_ERROR(
      feed_.FillTraining(step, /*wait=*/true, slots()).status());
  return Seen(feed_.TrainingLayout(step).rows());
}

std::vector<SeenRow> TestFeed::Validation(int64_t epoch) {
  std::vector<SeenRow> rows;
  for (int64_t batch = 0; batch < feed_.validation_batches(); ++batch) {
    for (const SeenRow& row :
         Seen(feed_.FillValidation(epoch, batch, slots()).value().rows()))
      rows.push_back(row);
  }
  return rows;
}

}  // namespace lockstep::worker
