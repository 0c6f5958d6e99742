#include "common/formats/model_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/batch/batch.h"
#include "common/data/spec/texts.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/storage.h"
#include "common/data/tokenizers/vocabulary.h"
#include "common/formats/metadata.h"
#include "common/formats/model_agreement.h"
#include "common/formats/stored_graph.h"
#include "common/formats/version1.h"
#include "common/job/job_rules.h"
#include "common/job/key_rules.h"
#include "common/model/architecture.h"
#include "common/tensors/encoder_file.h"
#include "common/tensors/safetensors.h"

namespace lockstep {
namespace {

absl::StatusOr<v1::ModelInfo> DecodeInfo(const Safetensors& file) {
  if (file.Metadata("format") != "lockstep")
    return BadInput("it holds tensors, but lockstep did not write it");
  ABSL_RETURN_IF_ERROR(
      CheckVersion(file, "format_version", kModelFormatVersion));
  v1::ModelInfo info;
  ABSL_RETURN_IF_ERROR(GetJson(file, "model", info));
  // The job is stored without the paths that the rules ask for.
  v1::JobSpec job = info.job();
  for (Paths* paths : MutableDataPaths(*job.mutable_data())) paths->Add();
  ABSL_RETURN_IF_ERROR(CheckKeyRules(job));
  const v1::Encoding& encoding = info.encoding();
  const auto has_newer_words = [](const v1::TextEncoding* text) {
    return text->words_version() > kWordsVersion;
  };
  if (encoding.version() > kEncodingVersion ||
      std::ranges::any_of(TextsOf(encoding), has_newer_words)) {
    return BadInput(
        "it reads its columns by the rules of a newer release; upgrade "
        "lockstep");
  }
  ABSL_RETURN_IF_ERROR(CheckEncodingFitsJob(job, encoding));
  return info;
}

absl::StatusOr<ModelGraph> DecodeGraph(const Safetensors& file,
                                       v1::ModelInfo& info) {
  if (file.Metadata("format_version") == "1") {
    // It has no graph, so the job's layers give one.
    ABSL_ASSIGN_OR_RETURN(*info.mutable_job(),
                          JobAsVersion1RanIt(info.job(), info.encoding()));
    ABSL_ASSIGN_OR_RETURN(Architecture built,
                          BuildArchitecture(info.job(), info.encoding()));
    return std::move(built.model);
  }
  return GetGraph(file);
}

}  // namespace

v1::ModelInfo DescribeModel(const v1::JobSpec& job, const v1::Plan& plan,
                            const v1::Outcome& outcome) {
  v1::ModelInfo info;
  v1::JobSpec& kept = *info.mutable_job() = job;
  kept.clear_workers();
  kept.clear_checkpoint();
  kept.clear_init_from();
  DropEncoderPath(kept);
  DropDataPaths(*kept.mutable_data());
  *info.mutable_encoding() = plan.encoding();
  *info.mutable_outcome() = outcome;
  info.set_train_rows(plan.train_rows());
  info.set_numerics_version(plan.numerics_version());
  return info;
}

absl::StatusOr<Safetensors> ModelContents(const v1::ModelInfo& info,
                                          const ModelGraph& graph,
                                          absl::Span<const float> weights) {
  Safetensors file = {
      .metadata = {{"format", "lockstep"},
                   {"format_version", absl::StrCat(kModelFormatVersion)},
                   {"digest", info.outcome().digest()}}};
  ABSL_RETURN_IF_ERROR(PutJson(info, "model", file));
  ABSL_RETURN_IF_ERROR(PutGraph(graph, file));
  for (const Parameter& parameter : graph.parameters()) {
    file.Add(parameter.name, parameter.shape,
             weights.subspan(parameter.offset, ElementCount(parameter.shape)));
  }
  return file;
}

absl::StatusOr<std::string> EncodeModel(const Model& model) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors file,
                        ModelContents(model.info, model.graph, model.weights));
  return file.Serialize();
}

absl::StatusOr<std::vector<float>> WeightsIn(const Safetensors& file,
                                             const ModelGraph& graph) {
  // It grows one checked tensor at a time, so that a small file which describes
  // a huge model allocates nothing.
  std::vector<float> weights;
  absl::flat_hash_map<std::string_view, const Safetensors::Tensor*> by_name;
  for (const Safetensors::Tensor& tensor : file.tensors)
    by_name.emplace(tensor.name, &tensor);
  for (const Parameter& parameter : graph.parameters()) {
    const Safetensors::Tensor* const tensor = by_name[parameter.name];
    const int64_t count = ElementCount(parameter.shape);
    if (!tensor || tensor->shape != parameter.shape || tensor->type != "F32" ||
        tensor->bytes.size() != count * sizeof(float)) {
      return BadInput(
          "it lacks the float32 tensor %s of shape %s%s", parameter.name,
          ShapeText(parameter.shape),
          tensor ? absl::StrFormat(", and has %s %s", Quoted(tensor->type),
                                   ShapeText(tensor->shape))
                 : "");
    }
    weights.resize(parameter.offset + count);
    std::memcpy(&weights[parameter.offset], tensor->bytes.data(),
                tensor->bytes.size());
  }
  return weights;
}

absl::StatusOr<Model> DecodeModel(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(Safetensors file, Safetensors::Parse(bytes));
  ABSL_ASSIGN_OR_RETURN(v1::ModelInfo info, DecodeInfo(file));
  ABSL_ASSIGN_OR_RETURN(ModelGraph graph, DecodeGraph(file, info));
  ABSL_RETURN_IF_ERROR(CheckGraphFitsModel(graph, info));
  ABSL_ASSIGN_OR_RETURN(std::vector<float> weights, WeightsIn(file, graph));
  if (WeightDigest(weights) != info.outcome().digest())
    return BadInput("its weights are damaged: they do not match their digest");
  // A layer may have the encoder's name, in a model that has no encoder.
  std::erase_if(file.tensors, [&](const Safetensors::Tensor& tensor) {
    return static_cast<bool>(graph.FindWeight(tensor.name));
  });
  std::string encoder = EncoderFileIn(file);
  const v1::Encoder* const expected = EncoderOf(info.encoding());
  if (!encoder.empty() && (!expected || Digest(encoder) != expected->digest()))
    return BadInput("its encoder is damaged: it does not match its digest");
  return Model{std::move(info), std::move(graph), std::move(weights),
               std::move(encoder)};
}

absl::Status CheckHasEncoder(const Model& model, const std::string& path) {
  if (!EncoderOf(model.info.encoding()) || !model.encoder.empty())
    return absl::OkStatus();
  return BadInput(
      "%s lacks its encoder, which a coordinator keeps apart; get the whole "
      "file with `lockstep fetch`",
      path);
}

absl::StatusOr<Model> LoadModel(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        ReadAnywhere(path, kMaxModelBytes));
  return LoadModel(path, bytes);
}

absl::StatusOr<Model> LoadModel(const std::string& path,
                                std::string_view bytes) {
  absl::StatusOr<Model> model = DecodeModel(bytes);
  if (!model.ok()) {
    return BadInput("cannot use %s as a model: %s", path,
                    model.status().message());
  }
  ABSL_RETURN_IF_ERROR(CheckHasEncoder(*model, path));
  return model;
}

}  // namespace lockstep
