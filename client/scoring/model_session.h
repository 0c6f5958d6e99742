#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/commands/commands.h"
#include "common/data/tables/table_file.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// A model and the files that `predict` or `evaluate` runs it on.
class ModelSession {
 public:
  // The arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<ModelSession>> Open(
      const Arguments& arguments);

  const v1::ModelInfo& info() const { return model_.info; }
  const Storage& storage() const { return storage_; }
  const std::vector<v1::DataFile>& files() const { return files_; }

  // See Predictor::Create. It computes on all the threads.
  absl::StatusOr<Predictor*> Load(bool weighted);
  // One for each thread or, for a time series or a large model, one for all.
  absl::StatusOr<std::vector<Predictor*>> LoadSeveral();

  // Null if all are only white space.
  absl::StatusOr<std::unique_ptr<TableFile>> FirstFile() const;
  // Passes over the files that are only white space. Fails if a file changes.
  absl::Status ForEachFile(
      absl::FunctionRef<absl::Status(TableFile&)> visit) const;
  // Fails if a file is no longer as it was when the session began.
  absl::Status CheckUnchanged() const;

 private:
  ModelSession(const Arguments& arguments, Model model)
      : arguments_(arguments), model_(std::move(model)) {}

  int threads() const;
  absl::StatusOr<Predictor*> Add(bool weighted, int threads);

  const Arguments& arguments_;
  const Model model_;
  const Storage storage_;
  std::vector<v1::DataFile> files_;
  mutable std::set<std::string> noted_totals_;  // By path.
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::unique_ptr<Predictor>> predictors_;
};

std::vector<int> Counting(int first, size_t count);

// The columns that go to the output, whose names need not differ.
absl::StatusOr<std::vector<int>> FindKept(const TableFile& file,
                                          const std::vector<std::string>& kept);

void PrintNotes(const std::vector<std::string>& lines);

}  // namespace lockstep::client
