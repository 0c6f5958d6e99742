#include "client/scoring/model_session.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/series/series_direction.h"
#include "common/data/storage/file_list.h"
#include "common/job/job_rules.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/os/allowance.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

// Of a local file. A CSV file anywhere is also checked by its digest.
bool HasChanged(const v1::DataFile& listed) {
  if (IsS3(listed.path())) return false;
  std::error_code gone;
  const auto modified = std::chrono::file_clock::to_sys(
      std::filesystem::last_write_time(listed.path(), gone));
  return gone ||
         modified.time_since_epoch().count() != listed.modified_unix_nanos() ||
         std::cmp_not_equal(std::filesystem::file_size(listed.path(), gone),
                            listed.bytes());
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSession>> ModelSession::Open(
    const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(arguments.model));
  std::vector<std::string> named = NamedColumns(model.info.job().data());
  for (std::string& column : FeatureColumns(model.info.encoding()))
    named.push_back(std::move(column));
  auto session =
      absl::WrapUnique(new ModelSession(arguments, std::move(model)));
  ABSL_ASSIGN_OR_RETURN(
      session->files_, ListDataFiles(session->storage_, arguments.data, named));
  if (const v1::DataSpec& spec = session->info().job().data();
      spec.has_window()) {
    ABSL_RETURN_IF_ERROR(session->ForEachFile([&](TableFile& file) {
      return CheckOldestFirst(file, spec, NeverInterrupted);
    }));
  }
  return session;
}

int ModelSession::threads() const {
  return arguments_.threads > 0 ? arguments_.threads : UsableCores();
}

absl::StatusOr<Predictor*> ModelSession::Add(bool weighted, int threads) {
  Device& device = *devices_.emplace_back(NewCpuDevice(threads));
  ABSL_ASSIGN_OR_RETURN(auto predictor,
                        Predictor::Create(device, model_, weighted, threads));
  return predictors_.emplace_back(std::move(predictor)).get();
}

absl::StatusOr<Predictor*> ModelSession::Load(bool weighted) {
  return Add(weighted, threads());
}

absl::StatusOr<std::vector<Predictor*>> ModelSession::LoadSeveral() {
  constexpr int64_t kMostWeights = 1 << 26;
  const int usable = threads();
  const bool copies = model_.encoder.empty() &&
                      !info().encoding().has_window() &&
                      std::ssize(model_.weights) * usable <= kMostWeights;
  std::vector<Predictor*> all(copies ? usable : 1);
  for (Predictor*& each : all) {
    ABSL_ASSIGN_OR_RETURN(each, Add(/*weighted=*/false, copies ? 1 : usable));
  }
  return all;
}

absl::StatusOr<std::unique_ptr<TableFile>> ModelSession::FirstFile() const {
  for (const v1::DataFile& listed : files_) {
    ABSL_ASSIGN_OR_RETURN(auto file, OpenModelInput(storage_, info(), listed,
                                                    arguments_.overrides));
    if (!file->columns().empty()) return file;
  }
  return nullptr;
}

absl::Status ModelSession::ForEachFile(
    absl::FunctionRef<absl::Status(TableFile&)> visit) const {
  const auto read = [&](const v1::DataFile& listed) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(
        const auto file,
        OpenModelInput(storage_, info(), listed, arguments_.overrides));
    if (!file->columns().empty()) ABSL_RETURN_IF_ERROR(visit(*file));
    if (const auto row = file->TotalRow();
        row && noted_totals_.insert(file->path()).second) {
      PrintNotes({absl::StrFormat(
          "%s, row %d: is a row of totals, so it is not predicted or scored; "
          "use --set data.csv.total_row=false if it is data",
          file->path(), *row)});
    }
    return absl::OkStatus();
  };
  for (const v1::DataFile& listed : files_) {
    const absl::Status status = read(listed);
    // A change is the cause of whatever else went wrong.
    if (HasChanged(listed)) return ChangedWhileReadError(listed.path());
    ABSL_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status ModelSession::CheckUnchanged() const {
  const auto changed = std::ranges::find_if(files_, HasChanged);
  return changed == files_.end() ? absl::OkStatus()
                                 : ChangedWhileReadError(changed->path());
}

std::vector<int> Counting(int first, size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

absl::StatusOr<std::vector<int>> FindKept(
    const TableFile& file, const std::vector<std::string>& kept) {
  if (file.columns() == kept) return Counting(0, kept.size());
  return file.Find(kept);
}

void PrintNotes(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) std::cerr << "note: " << line << '\n';
}

}  // namespace lockstep::client
