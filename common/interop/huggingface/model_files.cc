#include "common/interop/huggingface/model_files.h"

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/files/read_file.h"
#include "common/job/job_rules.h"

namespace lockstep {

absl::Status ModelFiles::Read(
    std::string_view key, const std::string& model,
    const std::optional<std::string>& revision, DownloadListener& listener,
    absl::FunctionRef<absl::Status(ModelFiles&)> read) {
  ModelFiles files;
  absl::Status status = files.Open(model, revision, listener);
  try {
    if (status.ok()) status = read(files);
  } catch (const nlohmann::json::exception& error) {
    status = BadInput("its %s is damaged: %s", files.reading_,
                      Printable(error.what()));
  }
  if (status.ok()) return status;
  return {status.code(), absl::StrFormat("%s: %s: %s", key, Printable(model),
                                         status.message())};
}

absl::Status ModelFiles::Open(const std::string& model,
                              const std::optional<std::string>& revision,
                              DownloadListener& listener) {
  if (!IsModelFolder(model)) {
    name_ = model;
    ABSL_ASSIGN_OR_RETURN(
        hub_, HubModel::Open(model, revision.value_or("main"), listener));
    return absl::OkStatus();
  }
  name_ = ShortModelName(model);
  folder_ = model;
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder_, ignored))
    return BadInput("there is no such folder");
  if (revision) return BadInput("a folder has no revisions; remove revision");
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> ModelFiles::PathOf(
    const std::string& name) {
  if (hub_) return hub_->PathOf(name);
  std::error_code ignored;
  if (!std::filesystem::exists(folder_ / name, ignored)) return std::nullopt;
  return folder_ / name;
}

absl::StatusOr<std::optional<std::string>> ModelFiles::Text(
    const std::string& name) {
  constexpr int64_t kMaxSettingsBytes = 64 << 20;
  ABSL_ASSIGN_OR_RETURN(const auto path, PathOf(name));
  if (!path) return std::nullopt;
  reading_ = name;
  return ReadFile(*path, kMaxSettingsBytes);
}

absl::StatusOr<nlohmann::json> ModelFiles::Json(const std::string& name) {
  ABSL_ASSIGN_OR_RETURN(const auto text, Text(name));
  return text ? nlohmann::json::parse(*text) : nlohmann::json();
}

absl::StatusOr<nlohmann::json> ModelFiles::Config() {
  ABSL_ASSIGN_OR_RETURN(nlohmann::json config, Json("config.json"));
  if (!config.is_null()) return config;
  return BadInput(
      "it has no config.json; name a folder that a model's save() or "
      "save_pretrained() wrote");
}

absl::Status UnsupportedModelError(std::string_view what) {
  return BadInput(
      "%s, which a job file cannot use. It takes BERT, DistilBERT and "
      "XLM-RoBERTa for text, such as sentence-transformers/all-MiniLM-L6-v2, "
      "and timm's ResNets for images, such as timm/resnet18.a1_in1k. Load any "
      "other model in PyTorch, and give the module to lockstep.fit",
      what);
}

}  // namespace lockstep
