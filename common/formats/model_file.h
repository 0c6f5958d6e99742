// The model file that every run ends in. It is safetensors, with the graph and
// the preprocessing in its metadata, so it predicts from raw rows with nothing
// else. docs/formats.md describes it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/block_checks.h"
#include "common/formats/whole_file.h"
#include "common/nn/model_graph.h"
#include "common/tensors/safetensors.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kModelFormatVersion = 2;

// When the tensors of a large model are checked for damage.
enum class Verify {
  kAtOnce,
  // Embedding tables and vocabularies are left to whoever reads them. See
  // Model::unchecked.
  kOnUse,
};

struct Model {
  // Call it after using what `unchecked` covers, and before trusting a result.
  absl::Status CheckStillSound() const;

  v1::ModelInfo info;
  ModelGraph graph;
  SharedSpan<float> weights;
  // The pretrained text encoder's file, if the model has one. It is empty in
  // the checkpoints that a coordinator stores (common/tensors/encoder_file.h).
  std::string encoder;

  WholeFile file;
  std::string path;  // For messages.
  // If set, tell it of every part of those before reading it.
  std::shared_ptr<const BlockChecks> unchecked;
};

// The file's description. It leaves out the job's paths and whatever else does
// not affect the model.
v1::ModelInfo DescribeModel(const v1::JobSpec& job, const v1::Plan& plan,
                            const v1::Outcome& outcome);

// The file's metadata and tensors, without the text encoder. The tensors point
// into `weights`.
absl::StatusOr<Safetensors> EncodeModel(const v1::ModelInfo& info,
                                        const ModelGraph& graph,
                                        const SharedSpan<float>& weights);

// The bytes of each of the graph's parameters, from the tensors that have their
// names. Returns InvalidArgument if one is missing or has another shape.
absl::StatusOr<std::vector<std::string_view>> WeightsIn(
    const Safetensors& file, const ModelGraph& graph);
// The floats of those parts of `file`, end to end. They are copied only if they
// do not lie that way already.
SharedSpan<float> JoinedFloats(const SharedBytes& file,
                               absl::Span<const std::string_view> parts);

// A file that is damaged, foreign or from a newer release is InvalidArgument.
// A checkpoint gives the model that it holds.
absl::StatusOr<Model> DecodeModel(const SharedBytes& bytes,
                                  Verify verify = Verify::kAtOnce);
// Returns InvalidArgument if the model needs a text encoder that the file at
// `path` did not hold.
absl::Status CheckHasEncoder(const Model& model, const std::string& path);
// Opens and decodes a file, and checks that it has its encoder.
absl::StatusOr<Model> LoadModel(const std::string& path,
                                Verify verify = Verify::kAtOnce);
// The same for a `file` that has already been opened from `path`.
absl::StatusOr<Model> LoadModel(const std::string& path, WholeFile file,
                                Verify verify = Verify::kAtOnce);

}  // namespace lockstep
