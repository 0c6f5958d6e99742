// Models that are nothing but one layer of a job, and a way to run them.
#pragma once

#include <string>
#include <vector>

#include "common/layers/layer.h"
#include "tests/devices/test_devices.h"

namespace lockstep {

// Makes the layer's result on the model's input the model's output.
absl::Status AddAlone(const std::string& yaml, LayerContext::Place place,
                      ModelGraph& model);

// The same for a new model, which the layer must fit.
ModelGraph Alone(const std::string& yaml, const Shape& input,
                 const std::string& name = "layer");

class SingleLayerTest : public DeviceTest {
 protected:
  // Runs one row. With its `key`, it is as in training.
  std::vector<float> Forward(const ModelGraph& model,
                             const std::vector<float>& weights,
                             const std::vector<float>& x,
                             const uint64_t* key = nullptr);
};

}  // namespace lockstep
