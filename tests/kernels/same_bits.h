// Runs the same kernels on two devices, and compares every bit.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/random.h"
#include "common/kernels/buffer.h"

namespace lockstep {

inline constexpr Activation kActivations[] = {{Activation::kLinear},
                                              {Activation::kRelu},
                                              {Activation::kLeakyRelu, 0.3F},
                                              {Activation::kTanh},
                                              {Activation::kSigmoid}};

// Hands out arrays on a device, with the same contents on every device. Outputs
// start as noise too, and each array ends in spare elements, so a missed or
// stray write shows.
class Arrays {
 public:
  explicit Arrays(Device& device) : device_(device) {}

  // `value(random, i)` gives element i.
  template <typename Value>
  float* New(int64_t size, const Value& value) {
    constexpr int64_t kSpare = 20;
    const Random random(arrays_.size(), Random::kWeights);
    Mirror<float>& array = arrays_.emplace_back(device_, size + kSpare);
    for (int64_t i = 0; i < array.size(); ++i)
      array.host()[i] = value(random, i);
    array.Upload(array.size());
    return array.on_device();
  }

  // Values within `scale`, among them zeros of both signs and denormals.
  float* Noise(int64_t size, float scale = 1) {
    return New(size, [&](Random random, int64_t i) {
      const uint64_t kind = random.Bits(i) % 32;
      return random.Signed(i) *
             (kind > 1 ? scale : static_cast<float>(kind) * 1e-40F);
    });
  }

  float* Integers(int64_t size, uint64_t bound) {
    return New(
        size, [&](Random random, int64_t i) { return random.Below(i, bound); });
  }

  ActivationGradient ActivationGradientOf(Activation activation, int64_t size) {
    return {activation, Noise(size)};
  }

  std::vector<std::vector<float>> Read();

 private:
  Device& device_;
  std::deque<Mirror<float>> arrays_;
};

using Kernels = absl::FunctionRef<void(Device&, Arrays&)>;

// Fails the test unless `kernels` leave the same arrays on both devices.
void ExpectSameBitsOn(Device& trusted, Device& tested, const std::string& what,
                      Kernels kernels);

Operand Matrix(Arrays& arrays, int64_t rows, int64_t columns, bool transposed);

// The 3 x 2 windows, at strides 2 and 1, of 7 x 6 images: 15 for each image.
Operand Windows(Arrays& arrays, int64_t images, int channels);

// Runs both passes of an LSTM of the sizes in `shape`.
void RunLstm(Device& on, Arrays& arrays, const LstmTape& shape);

}  // namespace lockstep
