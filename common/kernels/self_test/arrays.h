// Seeded arrays for the cases that two devices are compared on.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/base/random.h"
#include "common/kernels/buffer.h"

namespace lockstep::self_test {

// Hands out arrays on a device, with the same contents on every device. Outputs
// start as noise too, and each array ends in spare elements, so a missed or
// stray write shows. All are parts of one allocation, since a GPU takes longer
// to allocate than to run a case.
class Arrays {
 public:
  // Check the device's Wait() before asking for an array.
  Arrays(Device& device, int64_t capacity)
      : device_(device), memory_(device, capacity) {}

  // `value(random, i)` gives element i.
  template <typename Value>
  float* New(int64_t size, const Value& value) {
    const Random random(parts_.size(), Random::kWeights);
    const Part part = Reserve(size);
    float* const values = memory_.host().data() + part.begin;
    for (int64_t i = 0; i < part.end - part.begin; ++i)
      values[i] = value(random, i);
    return memory_.on_device() + part.begin;
  }

  // Values within `scale`, among them zeros of both signs and denormals.
  float* Noise(int64_t size, float scale = 1);

  // Noise with an extreme value in about one place of `rarity`.
  float* WildNoise(int64_t size, uint64_t rarity);

  // Whole numbers in [0, bound).
  float* Integers(int64_t size, uint64_t bound);

  // Ids for a table of `entries`, of which about one in eight lies outside it
  // or is no whole number.
  float* Ids(int64_t size, int64_t entries);

  // Noise that a sum could have left for the next to carry on: it has no -0.
  float* Sums(int64_t size);

  // An array in which a kernel may leave anything.
  float* Scratch(int64_t size);

  ActivationGradient GradientOf(Activation activation, int64_t size) {
    return {activation, Noise(size)};
  }

  // Forgets all arrays, so that the next ones start from the first seed.
  void Clear() { parts_.clear(); }

  // Call it after the last array is made, and before the first kernel.
  void Upload() { memory_.Upload(used()); }

  // Waits for the kernels so far, and brings their results to the host.
  absl::Status Download();

  // These two show what Download() brought. The first has the spare elements
  // too, and of a scratch array only those.
  std::vector<absl::Span<const float>> Results() const;
  absl::Span<const float> Values(const float* array, int64_t size) const {
    return memory_.host().subspan(array - memory_.on_device(), size);
  }

 private:
  struct Part {
    int64_t begin;
    int64_t end;
  };

  int64_t used() const { return parts_.empty() ? 0 : parts_.back().end; }
  Part Reserve(int64_t size);

  Device& device_;
  Mirror<float> memory_;
  std::vector<Part> parts_;
};

// The floats at which arithmetic is most likely to differ between devices.
absl::Span<const float> ExtremeValues();

}  // namespace lockstep::self_test
