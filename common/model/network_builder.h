// Adds a job's inputs and layers to a graph, in the order of their Wiring, and
// follows each value's mask and last activation from layer to layer.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/features/network_ports.h"
#include "common/job/wiring.h"
#include "common/layers/layer.h"
#include "common/nn/towers.h"

namespace lockstep {

// What an input or a layer gives.
struct Signal {
  Value value;
  Value mask;
  // The activation whose range the value has, if that is known.
  std::optional<v1::Activation> activation;
  // The place of the layer that applied it or, if none did, of this one.
  int activated_at = 0;
  Value before_activation;  // Only at that layer, and if it did apply one.
  // Whether some of it comes from a sigmoid or a softmax, with no weights and
  // no other activation between.
  bool from_probabilities = false;
  int last_weights = -1;  // The place of the last layer that has weights.

  // Whether the value is known to have no bounds.
  bool is_linear() const {
    return activation &&
           (activation->has_linear() ||
            activation->kind_case() == v1::Activation::KIND_NOT_SET);
  }
};

// The job and the wiring must outlive it. Every error is InvalidArgument, with
// the layer's key.
class NetworkBuilder {
 public:
  NetworkBuilder(const v1::JobSpec& job, const Wiring& wiring,
                 const Shape& row);

  absl::Status AddInputs(const std::vector<NetworkInput>& inputs);
  absl::Status AddLayers();
  // Gives the towers' dot its table of counts, after all layers.
  absl::Status AddCounts(const Towers& towers, int64_t ids);

  const Signal& signal(int place) const { return signals_[place]; }
  // What the layer at `place` would give without the activation that it ends
  // in, or no value if that cannot be had.
  Value WithoutActivation(int place);

  // Takes the value of each of the wiring's outputs, and gives it its mask.
  absl::StatusOr<ModelGraph> Finish(std::vector<Value> outputs) &&;

 private:
  LayerContext::Place PlaceOf(const WiredLayer& layer) const;
  absl::Status CheckIds(const WiredLayer& embedding) const;
  absl::StatusOr<Signal> AddLayer(int place);
  void FollowActivation(int place, const LayerContext& context,
                        Signal& signal) const;
  absl::Status LayerError(const WiredLayer& layer,
                          const absl::Status& cause) const;

  const v1::JobSpec& job_;
  const Wiring& wiring_;
  ModelGraph model_;
  std::vector<NetworkInput> inputs_;
  // These three have an element for each place so far.
  std::vector<Signal> signals_;
  std::vector<LayerSummary> summaries_;
  std::vector<int> tensors_;
};

}  // namespace lockstep
