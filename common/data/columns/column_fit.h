// The objects with which a ColumnKind learns from the training rows. Workers
// each gather statistics for a part of the rows and send them in a ScanResult.
// The leader of the first pass merges those, and finishes the encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "common/data/spec/data_config.h"
#include "proto/scan.pb.h"

namespace lockstep {

// What a ColumnFit is made from. All it refers to must outlive the fit.
struct FitOptions {
  const DataConfig& config;
  int input = 0;  // Among the config's.
  // As ColumnKind::Configure() left it. Empty for a text.
  const v1::Feature& feature;
  int index = 0;  // Among the task's fits, and in a result's `sums`.
  // Whether the job lists the column under its kind's key.
  bool listed = false;
  // Of the words or ids that go into one embedding table, the first fit learns
  // the vocabulary from all. It has the others' indices, and they have its own.
  std::vector<int> sharers;
  std::optional<int> owner;
};

// What only the leader knows, once all the statistics are merged.
struct FitTotals {
  int64_t training_rows = 0;
  // The pretrained text encoder that came with the run, if there is one.
  const v1::Encoder& encoder;
  const google::protobuf::RepeatedPtrField<v1::PretrainedModel>& pretrained;

  // The model that reads the input, or an empty message.
  const v1::PretrainedModel& PretrainedOf(int input) const {
    for (const v1::PretrainedModel& model : pretrained) {
      if (model.input() == input) return model;
    }
    return v1::PretrainedModel::default_instance();
  }
};

// The statistics of one column. They must come to the same bits however the
// rows are cut into batches and tasks. Not thread-safe.
class ColumnFit {
 public:
  virtual ~ColumnFit() = default;

  // The table's columns that it reads.
  virtual std::vector<std::string> Sources() const = 0;

  // Checks all the `rows`, and learns from the first `training` of them. The
  // Sources() lie side by side in the batch, from `column` on.
  virtual absl::Status Add(Batch& batch, int column, Rows rows,
                           int training) = 0;
  // The fits of a task save in the order of their indices.
  virtual void Save(v1::ScanResult& result) const = 0;
  // Takes results in the order of their rows, so that an error names the same
  // cell in every run.
  virtual absl::Status Merge(const v1::ScanResult& result) = 0;

  // Whether no training row has a value. The column is then left out.
  virtual bool empty() const = 0;
  // Adds the column to `encoding`, and what the user should know to `notes`.
  virtual absl::Status Finish(const FitTotals& totals, v1::Encoding& encoding,
                              std::vector<std::string>& notes) const = 0;
};

// The base for a kind that reads one column and is stored as a v1::Feature. It
// counts the missing values, and finds the column's v1::ColumnSums.
class FeatureFit : public ColumnFit {
 public:
  explicit FeatureFit(const FitOptions& options) : options_(options) {}

  std::vector<std::string> Sources() const final;
  void Save(v1::ScanResult& result) const final;
  absl::Status Merge(const v1::ScanResult& result) override;
  bool empty() const final { return values_ == 0; }
  absl::Status Finish(const FitTotals& totals, v1::Encoding& encoding,
                      std::vector<std::string>& notes) const final;

 protected:
  const FitOptions& options() const { return options_; }
  const v1::DataSpec& spec() const { return options_.config.spec; }
  const InputConfig& input() const {
    return options_.config.inputs[options_.input];
  }

  // The training rows that have a value. Add() must count them.
  int64_t values() const { return values_; }
  void CountValues(int64_t more) { values_ += more; }

 private:
  virtual void SaveSums(v1::ColumnSums& sums) const = 0;
  virtual absl::Status MergeSums(const v1::ColumnSums& sums) = 0;
  // `feature` is the configured one, with its missing_rows set.
  virtual absl::Status FinishFeature(const FitTotals& totals,
                                     v1::Feature& feature,
                                     std::vector<std::string>& notes) const = 0;

  const FitOptions options_;
  int64_t values_ = 0;
};

// How far the network lets an inherited encoding grow.
struct GrowthLimits {
  const v1::DataSpec& spec;
  const InputConfig& input;  // The column's.
  int64_t training_rows = 0;
  // Whether that input may gain values.
  bool can_widen = false;
};

// Collects the values that one column of an inherited encoding lacks, and adds
// them to it. A kind that gains inputs must keep its input for unknown values
// last: the new inputs start with that one's weights. Not thread-safe.
class ColumnGrowth {
 public:
  virtual ~ColumnGrowth() = default;

  // Takes what ColumnPacker::SaveNewValues() wrote.
  virtual absl::Status Merge(const v1::ScanResult& result) = 0;
  // Adds to `notes` what it takes in, and what it leaves out.
  virtual absl::Status Finish(const GrowthLimits& limits,
                              v1::Encoding& encoding,
                              std::vector<std::string>& notes) const = 0;
};

}  // namespace lockstep
