#include "common/formats/model_file.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/batch/batch.h"
#include "common/data/spec/texts.h"
#include "common/data/spec/vocabularies.h"
#include "common/data/tokenizers/vocabulary.h"
#include "common/formats/id_tensors.h"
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

constexpr char kChecksums[] = "checksums";

absl::Status DamagedWeightsError() {
  return BadInput("its weights are damaged: they do not match their digest");
}

absl::Status UnusableModelError(const std::string& path,
                                const absl::Status& cause) {
  return BadInput("cannot use %s as a model: %s", path, cause.message());
}

void AddChecksumsIfLarge(Safetensors& file) {
  std::vector<std::string_view> tensors;
  int64_t bytes = 0;
  for (const Safetensors::Tensor& tensor : file.tensors)
    bytes += std::ssize(tensors.emplace_back(tensor.bytes));
  if (bytes < kLargeModelBytes) return;
  const auto sums =
      SharedSpan<uint64_t>::Own(BlockChecks::ChecksumsOf(tensors));
  file.tensors.push_back({kChecksums,
                          {std::ssize(sums)},
                          BytesOf(sums.span()),
                          "U64",
                          sums.owner()});
}

// `tensors` are the weights and then those of the ids. This checks all but the
// tables and the ids, and returns what checks those. It is null if the
// file has no checksums, or if its weights had to be copied.
std::shared_ptr<const BlockChecks> CheckAllButTables(
    const Safetensors& file, const Model& model,
    absl::Span<const std::string_view> tensors) {
  const Safetensors::Tensor* const sums = file.Find(kChecksums);
  if (!sums || model.weights.owner() != model.file.bytes.owner())
    return nullptr;
  std::shared_ptr<const BlockChecks> checks =
      BlockChecks::Create(tensors, sums->bytes);
  const std::vector<bool> tables = model.graph.Tables();
  for (size_t i = 0; checks && i < tables.size(); ++i) {
    if (!tables[i] || model.graph.parameters()[i].is_regularized())
      checks->Check(tensors[i]);
  }
  return checks;
}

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
  DropModelPaths(kept);
  DropDataPaths(*kept.mutable_data());
  *info.mutable_encoding() = plan.encoding();
  *info.mutable_outcome() = outcome;
  info.set_train_rows(plan.train_rows());
  info.set_numerics_version(plan.numerics_version());
  return info;
}

absl::Status Model::CheckStillSound() const {
  if (file.mapped && file.mapped->HasChanged()) {
    return BadInput(
        "%s was overwritten while in use; open it again, and replace such a "
        "file by renaming a new one to its name",
        path);
  }
  return unchecked && unchecked->damaged()
             ? UnusableModelError(path, DamagedWeightsError())
             : absl::OkStatus();
}

absl::StatusOr<Safetensors> EncodeModel(const v1::ModelInfo& info,
                                        const ModelGraph& graph,
                                        const SharedSpan<float>& weights) {
  Safetensors file;
  file.metadata = {{"format", "lockstep"},
                   {"format_version", absl::StrCat(kModelFormatVersion)},
                   {"digest", info.outcome().digest()}};
  v1::ModelInfo described = info;
  DetachVocabularies(*described.mutable_encoding());
  ABSL_RETURN_IF_ERROR(PutJson(described, "model", file));
  ABSL_RETURN_IF_ERROR(PutGraph(graph, file));
  for (const Parameter& parameter : graph.parameters()) {
    file.Add(
        parameter.name, parameter.shape,
        weights.span().subspan(parameter.offset, ElementCount(parameter.shape)),
        weights.owner());
  }
  AddIdTensors(info.encoding(), file);
  AddChecksumsIfLarge(file);
  MoveIdTextsLast(file);
  return file;
}

absl::StatusOr<std::vector<std::string_view>> WeightsIn(
    const Safetensors& file, const ModelGraph& graph) {
  std::vector<std::string_view> weights;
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
    weights.push_back(tensor->bytes);
  }
  return weights;
}

SharedSpan<float> JoinedFloats(const SharedBytes& file,
                               absl::Span<const std::string_view> parts) {
  if (parts.empty()) return {};
  const char* const first = parts[0].data();
  bool in_place = reinterpret_cast<uintptr_t>(first) % alignof(float) == 0;
  size_t bytes = 0;
  for (const std::string_view part : parts) {
    in_place &= static_cast<size_t>(part.data() - first) == bytes;
    bytes += part.size();
  }
  if (in_place) {
    return {{reinterpret_cast<const float*>(first), bytes / sizeof(float)},
            file.owner()};
  }
  FloatPages copy(bytes / sizeof(float));
  char* next = reinterpret_cast<char*>(copy.data());
  for (const std::string_view part : parts)
    next += part.copy(next, part.size() / sizeof(float) * sizeof(float));
  return SharedSpan<float>::Own(std::move(copy));
}

absl::StatusOr<Model> DecodeModel(const SharedBytes& bytes, Verify verify) {
  ABSL_ASSIGN_OR_RETURN(Safetensors file, Safetensors::Parse(ViewOf(bytes)));
  ABSL_ASSIGN_OR_RETURN(v1::ModelInfo info, DecodeInfo(file));
  ABSL_ASSIGN_OR_RETURN(ModelGraph graph, DecodeGraph(file, info));
  ABSL_RETURN_IF_ERROR(CheckGraphFitsModel(graph, info));
  ABSL_ASSIGN_OR_RETURN(auto tensors, WeightsIn(file, graph));
  ABSL_ASSIGN_OR_RETURN(
      const auto ids,
      AttachVocabularies(file, bytes, *info.mutable_encoding()));
  // Tensors that overlap could make a small file take any amount of memory.
  if (graph.weight_count() * sizeof(float) > bytes.size())
    return BadInput("its header is damaged");
  Model model = {.info = std::move(info),
                 .graph = std::move(graph),
                 .weights = JoinedFloats(bytes, tensors),
                 .file = {bytes}};
  tensors.insert(tensors.end(), ids.begin(), ids.end());
  if (verify == Verify::kOnUse)
    model.unchecked = CheckAllButTables(file, model, tensors);
  if (!model.unchecked)
    ABSL_RETURN_IF_ERROR(CheckVocabularies(model.info.encoding()));
  if (model.unchecked
          ? model.unchecked->damaged()
          : WeightDigest(model.weights.span()) != model.info.outcome().digest())
    return DamagedWeightsError();
  // A layer may have the encoder's name, in a model that has no encoder.
  std::erase_if(file.tensors, [&](const Safetensors::Tensor& tensor) {
    return static_cast<bool>(model.graph.FindWeight(tensor.name));
  });
  model.encoder = EncoderFileIn(file);
  const v1::Encoder* const expected = EncoderOf(model.info.encoding());
  if (!model.encoder.empty() &&
      (!expected || Digest(model.encoder) != expected->digest()))
    return BadInput("its encoder is damaged: it does not match its digest");
  return model;
}

absl::Status CheckHasEncoder(const Model& model, const std::string& path) {
  if (!EncoderOf(model.info.encoding()) || !model.encoder.empty())
    return absl::OkStatus();
  return BadInput(
      "%s lacks its encoder, which a coordinator keeps apart; get the whole "
      "file with `lockstep fetch`",
      path);
}

absl::StatusOr<Model> LoadModel(const std::string& path, Verify verify) {
  ABSL_ASSIGN_OR_RETURN(WholeFile file, OpenWholeFile(path));
  return LoadModel(path, std::move(file), verify);
}

absl::StatusOr<Model> LoadModel(const std::string& path, WholeFile file,
                                Verify verify) {
  absl::StatusOr<Model> model = DecodeModel(file.bytes, verify);
  if (!model.ok()) return UnusableModelError(path, model.status());
  ABSL_RETURN_IF_ERROR(CheckHasEncoder(*model, path));
  model->file = std::move(file);
  model->path = path;
  return model;
}

}  // namespace lockstep
