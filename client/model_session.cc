#include "client/model_session.h"

#include <iostream>
#include <numeric>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/data/file_list.h"
#include "common/job/job_rules.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/model/model_input.h"
#include "common/os/allowance.h"

namespace lockstep::client {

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
  for (const v1::DataFile& listed : files_) {
    ABSL_ASSIGN_OR_RETURN(
        const auto file,
        OpenModelInput(storage_, info(), listed, arguments_.overrides));
    if (!file->columns().empty()) ABSL_RETURN_IF_ERROR(visit(*file));
  }
  return absl::OkStatus();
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
