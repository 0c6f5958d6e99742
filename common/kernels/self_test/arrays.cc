#include "common/kernels/self_test/arrays.h"

#include <iterator>
#include <limits>

#include "glog/logging.h"

namespace lockstep::self_test {
namespace {

using Limits = std::numeric_limits<float>;

float NoiseAt(Random random, int64_t i, float scale) {
  const uint64_t kind = random.Bits(i) % 32;
  if (kind > 1) return random.Signed(i) * scale;
  return random.Signed(i) * (kind == 1 ? 1e-40F : 0.0F);
}

}  // namespace

absl::Span<const float> ExtremeValues() {
  static constexpr float kValues[] = {0.0F,
                                      -0.0F,
                                      Limits::infinity(),
                                      -Limits::infinity(),
                                      Limits::quiet_NaN(),
                                      -Limits::quiet_NaN(),
                                      Limits::denorm_min(),
                                      -1e-40F,
                                      Limits::min(),
                                      -0x1p-100F,
                                      Limits::max(),
                                      Limits::lowest(),
                                      1,
                                      -1,
                                      0.5F,
                                      2,
                                      -3,
                                      88.7F,
                                      -64,
                                      -103.5F,
                                      0x1p24F};
  return kValues;
}

float* Arrays::Noise(int64_t size, float scale) {
  return New(size, [&](Random random, int64_t i) {
    return NoiseAt(random, i, scale);
  });
}

float* Arrays::WildNoise(int64_t size, uint64_t rarity) {
  const absl::Span<const float> extremes = ExtremeValues();
  return New(size, [&](Random random, int64_t i) {
    const uint64_t pick = random.Below(size + i, rarity * extremes.size());
    return pick < extremes.size() ? extremes[pick] : NoiseAt(random, i, 2);
  });
}

float* Arrays::Integers(int64_t size, uint64_t bound) {
  return New(size,
             [&](Random random, int64_t i) { return random.Below(i, bound); });
}

float* Arrays::Ids(int64_t size, int64_t entries) {
  const float strays[] = {-1,
                          -0.5F,
                          0.5F,
                          -0.0F,
                          3e9F,
                          static_cast<float>(entries),
                          1e30F,
                          -1e30F,
                          Limits::infinity(),
                          Limits::quiet_NaN()};
  return New(size, [&](Random random, int64_t i) {
    const uint64_t pick = random.Bits(i) % (8 * std::size(strays));
    return pick < std::size(strays)
               ? strays[pick]
               : static_cast<float>(random.Below(i, entries));
  });
}

float* Arrays::Sums(int64_t size) {
  return New(size, [](Random random, int64_t i) {
    return NoiseAt(random, i, 1) + 0.0F;
  });
}

float* Arrays::Scratch(int64_t size) {
  float* const array = Noise(size);
  parts_.back().begin += size;
  return array;
}

absl::Status Arrays::Download() {
  memory_.Download(used());
  return device_.Wait();
}

std::vector<absl::Span<const float>> Arrays::Results() const {
  std::vector<absl::Span<const float>> results;
  results.reserve(parts_.size());
  for (const Part& part : parts_) {
    results.push_back(
        memory_.host().subspan(part.begin, part.end - part.begin));
  }
  return results;
}

Arrays::Part Arrays::Reserve(int64_t size) {
  constexpr int64_t kSpare = 20;
  // Kernels have fast paths for aligned arrays.
  constexpr int64_t kAlignment = 16;
  const Part part = {used(),
                     used() + BlocksOf(size + kSpare, kAlignment) * kAlignment};
  CHECK_LE(part.end, memory_.size()) << "the case's arrays do not fit";
  return parts_.emplace_back(part);
}

}  // namespace lockstep::self_test
