#include "common/interop/huggingface/encoder_import.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <list>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "arrow/util/float16.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/files/read_file.h"
#include "common/interop/huggingface/encoder_settings.h"
#include "common/interop/huggingface/model_hub.h"
#include "common/job/job_rules.h"
#include "common/tensors/encoder_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxWeightBytes = int64_t{2} << 30;

// Rearranges the tensors of a PyTorch BERT into an encoder file's layout. It
// folds in what is the same for every text, to save that work at run time.
class WeightConverter {
 public:
  WeightConverter(Safetensors source, const v1::Encoder& settings)
      : source_(std::move(source)),
        settings_(settings),
        width_(settings.width()) {
    // Models with a head, and old ones, have other names for the same tensors.
    for (Safetensors::Tensor& tensor : source_.tensors) {
      if (tensor.name.starts_with("bert."))
        tensor.name.erase(0, tensor.name.find('.') + 1);
      absl::StrReplaceAll({{".gamma", ".weight"}, {".beta", ".bias"}},
                          &tensor.name);
    }
  }

  absl::StatusOr<std::string> Convert(std::string_view vocabulary) {
    ABSL_RETURN_IF_ERROR(
        AddEmbeddings(std::ranges::count(vocabulary, '\n') + 1));
    const int64_t inner = settings_.inner_width();
    for (int i = 0; i < settings_.layers(); ++i) {
      const std::string to = absl::StrFormat("layer_%d/", i);
      const std::string from = absl::StrFormat("encoder.layer.%d.", i);
      const std::string self = from + "attention.self.";
      ABSL_RETURN_IF_ERROR(AddDense(
          to + "attention", {self + "query", self + "key", self + "value"},
          width_, width_));
      ScaleQueries(values_.back());
      ABSL_RETURN_IF_ERROR(AddDense(to + "attention_output",
                                    {from + "attention.output.dense"}, width_,
                                    width_));
      ABSL_RETURN_IF_ERROR(
          AddNorm(to + "attention_norm", from + "attention.output"));
      ABSL_RETURN_IF_ERROR(
          AddDense(to + "inner", {from + "intermediate.dense"}, width_, inner));
      ABSL_RETURN_IF_ERROR(
          AddDense(to + "output", {from + "output.dense"}, inner, width_));
      ABSL_RETURN_IF_ERROR(AddNorm(to + "output_norm", from + "output"));
    }
    result_.tensors.push_back(
        {"vocabulary", {std::ssize(vocabulary)}, vocabulary, "U8"});
    return MakeEncoderFile(std::move(result_));
  }

 private:
  // Returns a tensor as float32. An embedding table may have more rows than
  // `shape` asks for, and then only the first are read.
  absl::StatusOr<std::vector<float>> Read(const std::string& name,
                                          const Shape& shape) const {
    const Safetensors::Tensor* const tensor = source_.Find(name);
    if (!tensor)
      return BadInput("its model.safetensors lacks the tensor %s", name);
    const bool half = tensor->type == "F16" || tensor->type == "BF16";
    if (!half && tensor->type != "F32") {
      return BadInput(
          "its tensor %s is %s; use a copy of the model that is not quantised",
          name, Printable(tensor->type));
    }
    Shape found = tensor->shape;
    if (name.ends_with("_embeddings.weight") && !found.empty())
      found[0] = std::min(found[0], shape[0]);
    if (found != shape ||
        std::ssize(tensor->bytes) / (half ? 2 : 4) < ElementCount(shape)) {
      return BadInput(
          "its tensor %s has the shape %s, where its other files call for %s",
          name, ShapeText(tensor->shape), ShapeText(shape));
    }
    std::vector<float> values(ElementCount(shape));
    if (!half) {
      tensor->bytes.copy(reinterpret_cast<char*>(values.data()),
                         values.size() * sizeof(float));
    }
    const bool bfloat = tensor->type == "BF16";
    for (size_t i = 0; half && i < values.size(); ++i) {
      uint16_t bits = 0;
      std::memcpy(&bits, &tensor->bytes[2 * i], sizeof(bits));
      values[i] = bfloat ? std::bit_cast<float>(uint32_t{bits} << 16)
                         : arrow::util::Float16::FromBits(bits).ToFloat();
    }
    if (!std::ranges::all_of(
            values, [](float value) { return std::isfinite(value); })) {
      return BadInput("its tensor %s holds a value that is not a finite number",
                      name);
    }
    return values;
  }

  void Add(const std::string& name, const Shape& shape,
           std::vector<float> values) {
    result_.Add(name, shape, values_.emplace_back(std::move(values)));
  }

  absl::Status AddEmbeddings(int64_t vocabulary) {
    ABSL_ASSIGN_OR_RETURN(
        std::vector<float> tokens,
        Read("embeddings.word_embeddings.weight", {vocabulary, width_}));
    Add("tokens", {vocabulary, width_}, std::move(tokens));
    const Shape shape = {settings_.tokenizer().length(), width_};
    ABSL_ASSIGN_OR_RETURN(std::vector<float> positions,
                          Read("embeddings.position_embeddings.weight", shape));
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<float> type,
        Read("embeddings.token_type_embeddings.weight", {1, width_}));
    // Every token is of type 0, so that embedding is added in once here.
    for (size_t i = 0; i < positions.size(); ++i)
      positions[i] += type[i % width_];
    Add("positions", shape, std::move(positions));
    return AddNorm("norm", "embeddings");
  }

  absl::Status AddNorm(const std::string& name, const std::string& from) {
    ABSL_ASSIGN_OR_RETURN(std::vector<float> both,
                          Read(from + ".LayerNorm.weight", {width_}));
    ABSL_ASSIGN_OR_RETURN(const std::vector<float> beta,
                          Read(from + ".LayerNorm.bias", {width_}));
    both.insert(both.end(), beta.begin(), beta.end());
    Add(name, {2, width_}, std::move(both));
    return absl::OkStatus();
  }

  // Joins the dense layers `parts` side by side into one [inputs + 1, outputs]
  // matrix, whose last row is the bias. PyTorch stores each kernel transposed.
  absl::Status AddDense(const std::string& name,
                        const std::vector<std::string>& parts, int64_t inputs,
                        int64_t outputs) {
    const int64_t stride = outputs * std::ssize(parts);
    std::vector<float> joined;
    for (int part = 0; part < std::ssize(parts); ++part) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<float> kernel,
                            Read(parts[part] + ".weight", {outputs, inputs}));
      ABSL_ASSIGN_OR_RETURN(const std::vector<float> bias,
                            Read(parts[part] + ".bias", {outputs}));
      joined.resize((inputs + 1) * stride);
      for (int64_t i = 0; i <= inputs; ++i) {
        for (int64_t j = 0; j < outputs; ++j) {
          joined[i * stride + part * outputs + j] =
              i < inputs ? kernel[j * inputs + i] : bias[j];
        }
      }
    }
    Add(name, {inputs + 1, stride}, std::move(joined));
    return absl::OkStatus();
  }

  // Folds attention's division by the root of a head's width into the queries.
  void ScaleQueries(std::vector<float>& attention) const {
    const float root =
        std::sqrt(static_cast<float>(width_) / settings_.heads());
    for (size_t row = 0; row < attention.size(); row += 3 * width_) {
      for (int64_t j = 0; j < width_; ++j) attention[row + j] /= root;
    }
  }

  Safetensors source_;
  const v1::Encoder& settings_;
  const int64_t width_;
  // Owns the floats that `result_` points to.
  std::list<std::vector<float>> values_;
  Safetensors result_;
};

absl::StatusOr<ImportedEncoder> Import(ModelFiles files,
                                       const v1::TextOptions& job) {
  ImportedEncoder encoder;
  ABSL_ASSIGN_OR_RETURN(const std::string vocabulary,
                        ReadEncoderSettings(files, job, encoder.settings));
  ABSL_ASSIGN_OR_RETURN(const auto path, files("model.safetensors"));
  if (!path) {
    return BadInput(
        "it has no model.safetensors; load it in Python, save it with "
        "save_pretrained(), and name that folder");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string weights,
                        ReadFile(*path, kMaxWeightBytes));
  absl::StatusOr<Safetensors> source = Safetensors::Parse(weights);
  if (!source.ok()) {
    return BadInput("cannot use %s: %s; get the file again", *path,
                    source.status().message());
  }
  ABSL_ASSIGN_OR_RETURN(encoder.file,
                        WeightConverter(*std::move(source), encoder.settings)
                            .Convert(vocabulary));
  encoder.settings.set_digest(Digest(encoder.file));
  encoder.settings.set_bytes(std::ssize(encoder.file));
  return encoder;
}

absl::StatusOr<ImportedEncoder> FromFolder(const v1::TextOptions& job) {
  const fs::path folder = fs::path(job.encoder()) / "";
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    return BadInput("there is no such folder");
  if (job.has_revision())
    return BadInput("a folder has no revisions; remove data.text.revision");
  const auto path_of = [&](const std::string& name)
      -> absl::StatusOr<std::optional<std::string>> {
    if (!fs::exists(folder / name, ignored)) return std::nullopt;
    return folder / name;
  };
  ABSL_ASSIGN_OR_RETURN(ImportedEncoder encoder, Import(path_of, job));
  encoder.settings.set_name(folder.parent_path().filename().string());
  return encoder;
}

absl::StatusOr<ImportedEncoder> FromHub(const v1::TextOptions& job,
                                        DownloadListener& listener) {
  ABSL_ASSIGN_OR_RETURN(
      HubModel model, HubModel::Open(job.encoder(), job.revision(), listener));
  ABSL_ASSIGN_OR_RETURN(
      ImportedEncoder encoder,
      Import([&](const std::string& name) { return model.PathOf(name); }, job));
  encoder.settings.set_name(job.encoder());
  encoder.settings.set_commit(model.commit());
  return encoder;
}

}  // namespace

absl::StatusOr<ImportedEncoder> ImportEncoder(const v1::TextOptions& job,
                                              DownloadListener& listener) {
  absl::StatusOr<ImportedEncoder> encoder =
      IsEncoderFolder(job.encoder()) ? FromFolder(job) : FromHub(job, listener);
  if (encoder.ok()) return encoder;
  return absl::Status(
      encoder.status().code(),
      absl::StrFormat("data.text.encoder: %s: %s", Printable(job.encoder()),
                      encoder.status().message()));
}

}  // namespace lockstep
