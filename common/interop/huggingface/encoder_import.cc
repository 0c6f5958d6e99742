#include "common/interop/huggingface/encoder_import.h"

#include <cmath>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/tokenizers/tokenizer.h"
#include "common/interop/huggingface/encoder_settings.h"
#include "common/interop/huggingface/text_families.h"
#include "common/tensors/encoder_file.h"

namespace lockstep {
namespace {

// Each worker holds the file in memory.
constexpr int64_t kMaxEncoderBytes = int64_t{2} << 30;

// Rearranges a model's tensors into an encoder file's layout. It folds in what
// is the same for every text, to save that work at run time.
class WeightFolder {
 public:
  WeightFolder(const TorchWeights& weights, const v1::Encoder& model)
      : weights_(weights), model_(model), width_(model.width()) {}

  absl::StatusOr<Safetensors> Fold() && {
    for (const MappedTensor& tensor : TensorsOf(model_)) {
      ABSL_ASSIGN_OR_RETURN(std::vector<float> values, weights_.Read(tensor));
      Take(tensor.name, tensor.shape.back(), std::move(values));
    }
    return std::move(file_);
  }

 private:
  void Take(const std::string& name, int64_t columns,
            std::vector<float> values) {
    if (name == "types" || name.ends_with("/kernel") ||
        name.ends_with("/gamma")) {
      waiting_ = std::move(values);
      return;
    }
    if (name == "positions") {
      values.erase(values.begin(),
                   values.begin() + model_.first_position() * width_);
      // Every token is of the first type.
      for (size_t i = 0; !waiting_.empty() && i < values.size(); ++i)
        values[i] += waiting_[i % width_];
    } else if (name != "tokens") {
      values.insert(values.begin(), waiting_.begin(), waiting_.end());
    }
    if (name.ends_with("/attention/bias")) ScaleQueries(values);
    const Shape shape = {std::ssize(values) / columns, columns};
    AddOwned(name.substr(0, name.rfind('/')), shape, std::move(values), file_);
  }

  // Folds attention's division by the root of a head's width into the queries.
  void ScaleQueries(std::vector<float>& attention) const {
    const float root = std::sqrt(static_cast<float>(width_) / model_.heads());
    for (size_t row = 0; row < attention.size(); row += 3 * width_) {
      for (int64_t j = 0; j < width_; ++j) attention[row + j] /= root;
    }
  }

  const TorchWeights& weights_;
  const v1::Encoder& model_;
  const int64_t width_;
  std::vector<float> waiting_;  // The tensor that joins the next one.
  Safetensors file_;
};

// Clears what the file has folded in, and what only training and pairs need.
void KeepWhatFrozenNeeds(v1::Encoder& model) {
  model.clear_family();
  model.clear_token_ids();
  model.clear_positions();
  model.clear_token_types();
  model.clear_first_position();
  model.clear_dropout();
  model.clear_attention_dropout();
  model.mutable_tokenizer()->clear_vocabulary();
  model.mutable_tokenizer()->clear_types_pairs();
}

absl::Status ImportFrozen(ModelFiles& files, const v1::TextOptions& text,
                          ImportedEncoder& encoder) {
  v1::Encoder& model = encoder.settings;
  ABSL_ASSIGN_OR_RETURN(
      model, ReadEncoderSettings(
                 files, {text, "data.text", "data.text", text.has_pooling()}));
  if (text.has_pooling()) model.set_pooling(text.pooling());
  ABSL_ASSIGN_OR_RETURN(
      const TorchWeights weights,
      TorchWeights::Open(files, FamilyOf(model).names.prefix));
  if (std::ssize(weights.bytes()) > kMaxEncoderBytes) {
    return BadInput(
        "its weights are past an encoder's limit of 2 GiB; use a pretrained "
        "layer with trainable: none");
  }
  // Only the rows that a text can reach are kept.
  const std::string& vocabulary = model.tokenizer().vocabulary();
  ABSL_ASSIGN_OR_RETURN(const auto tokenizer,
                        Tokenizer::Open(model.tokenizer(), vocabulary));
  model.set_token_ids(static_cast<int>(tokenizer->tokens().size()));
  model.set_token_types(std::min(model.token_types(), 1));
  model.set_positions(model.first_position() + model.tokenizer().length());

  ABSL_ASSIGN_OR_RETURN(Safetensors file, WeightFolder(weights, model).Fold());
  file.tensors.push_back(
      {"vocabulary", {std::ssize(vocabulary)}, vocabulary, "U8"});
  encoder.file = MakeEncoderFile(std::move(file));
  KeepWhatFrozenNeeds(model);
  model.set_digest(Digest(encoder.file));
  model.set_bytes(std::ssize(encoder.file));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ImportedEncoder> ImportEncoder(const v1::TextOptions& job,
                                              DownloadListener& listener) {
  ImportedEncoder encoder;
  ABSL_RETURN_IF_ERROR(ModelFiles::Read(
      "data.text.encoder", job.encoder(),
      job.has_revision() ? std::optional(job.revision()) : std::nullopt,
      listener,
      [&](ModelFiles& files) { return ImportFrozen(files, job, encoder); }));
  return encoder;
}

}  // namespace lockstep
