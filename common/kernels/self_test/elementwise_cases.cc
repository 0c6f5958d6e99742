// The cases of Map, Copy, Dropout and Uniform.
#include <algorithm>
#include <bit>
#include <iterator>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"
#include "common/kernels/self_test/map_program.h"

namespace lockstep::self_test {
namespace {

// Noise that `index` reaches into for `count` elements. Strides may be
// negative, so the result can point into the middle of its array.
float* StridedNoise(Arrays& arrays, const StridedIndex& index, int64_t count) {
  int64_t before = 0;
  int64_t after = 0;
  for (int axis = 0; axis < index.axes && count > 0; ++axis) {
    const int64_t size = axis + 1 < index.axes ? index.sizes[axis] : count;
    const int64_t reach = (std::min(size, count) - 1) * index.strides[axis];
    (reach < 0 ? before : after) += reach;
    count = BlocksOf(count, size);
  }
  return arrays.Noise(after - before + 1) - before;
}

// It meets every pair of extreme values, then floats of any bits, and then
// ordinary ones of three sizes.
Kernels OneFunction(Arrays& arrays, Function function) {
  const absl::Span<const float> extremes = ExtremeValues();
  const int64_t kinds = std::ssize(extremes);
  constexpr int64_t kAnyBitsEnd = 1000;
  constexpr int64_t kCount = 2003;
  const auto operand = [&](int64_t period) {
    return arrays.New(kCount, [&](Random random, int64_t i) {
      if (i < kinds * kinds) return extremes[i / period % kinds];
      if (i < kAnyBitsEnd)
        return std::bit_cast<float>(static_cast<uint32_t>(random.Bits(i)));
      constexpr float kScales[] = {1e-3F, 4, 200};
      return random.Signed(i) * kScales[random.Bits(i) % 3];
    });
  };
  MapProgram program(kCount);
  const uint8_t a = program.Read(operand(1));
  const uint8_t b = program.Read(operand(kinds));
  const uint8_t c = program.Read(arrays.WildNoise(kCount, 3));
  program.Apply(function, {a, b, c}, arrays.Noise(kCount), 0.3F);
  return {program.args()};
}

// Makes up a Map from a seed.
class RandomMap {
 public:
  RandomMap(Arrays& arrays, uint64_t seed, int64_t count)
      : arrays_(arrays), random_(seed, Random::kStream), program_(count) {}

  MapArgs Make(int inputs, int instructions) {
    for (int i = 0; i < inputs; ++i) operands_.push_back(NewInput());
    for (int i = 0; i < instructions; ++i) {
      // Most functions are plain, so that few results end as NaN.
      const auto function = static_cast<Function>(Below(
          Below(3) == 0 ? kFunctionCount : static_cast<int>(Function::kLess)));
      const bool kept = i + 1 == instructions || Below(3) == 0;
      float* const out = kept ? NewOutput() : nullptr;
      operands_.push_back(program_.Apply(
          function, {AnyOperand(), AnyOperand(), AnyOperand()}, out, 0.2F));
    }
    return program_.args();
  }

 private:
  int Below(int64_t bound) { return random_.Below(draws_++, bound); }
  int64_t count() const { return program_.args().count; }

  // Recent results are likelier, as in a chain of ops.
  uint8_t AnyOperand() {
    const int64_t all = std::ssize(operands_);
    return operands_[all - 1 -
                     Below(Below(2) == 0 ? all : std::min<int64_t>(all, 3))];
  }

  uint8_t NewInput() {
    const int kind = Below(8);
    if (kind == 0) return program_.Constant(random_.Signed(draws_++));
    if (kind == 1) return program_.Read(arrays_.Noise(1), {.strides = {0}});
    if (kind < 4) {
      StridedIndex index = {.axes = 1 + Below(StridedIndex::kMaxAxes)};
      for (int axis = 0; axis < index.axes; ++axis) {
        index.sizes[axis] = 1 + Below(axis == 0 ? 40 : 4);
        index.strides[axis] = axis == 0 ? Below(4) - 1 : Below(12) - 3;
      }
      return program_.Read(StridedNoise(arrays_, index, count()), index);
    }
    // Two inputs may be one array.
    if (kind > 4 || replaceable_.empty())
      replaceable_.push_back(arrays_.WildNoise(count(), 50));
    return program_.Read(replaceable_.back());
  }

  float* NewOutput() {
    if (replaceable_.empty() || Below(2) == 0) return arrays_.Noise(count());
    const auto chosen = replaceable_.begin() + Below(std::ssize(replaceable_));
    float* const out = *chosen;
    replaceable_.erase(chosen);
    return out;
  }

  Arrays& arrays_;
  const Random random_;
  uint64_t draws_ = 0;
  MapProgram program_;
  std::vector<uint8_t> operands_;
  std::vector<float*> replaceable_;  // Inputs that no output has taken yet.
};

// Three steps that change the weights and both moments in place. The squares of
// the first gradients are denormal.
Kernels AdamSteps(Arrays& arrays) {
  using enum Function;
  constexpr int64_t kCount = 6011;
  float* const weights = arrays.Noise(kCount);
  float* const first = arrays.Integers(kCount, 1);
  float* const second = arrays.Integers(kCount, 1);
  Kernels steps;
  for (const float scale : {1e-18F, 1.0F, 1e-3F}) {
    MapProgram map(kCount);
    const uint8_t gradient = map.Read(arrays.Noise(kCount, scale));
    const auto average = [&](float* moment, uint8_t value, float rate) {
      const uint8_t old = map.Read(moment);
      return map.Apply(kFma,
                       {map.Apply(kSub, {value, old}), map.Constant(rate), old},
                       moment);
    };
    const uint8_t m = average(first, gradient, 0.1F);
    const uint8_t v =
        average(second, map.Apply(kMul, {gradient, gradient}), 0.001F);
    const uint8_t root =
        map.Apply(kAdd, {map.Apply(kSqrt, {v}), map.Constant(1e-7F)});
    const uint8_t rate = map.Read(arrays.Noise(1), {.strides = {0}});
    map.Apply(kFma, {map.Apply(kDiv, {m, root}), rate, map.Read(weights)},
              weights);
    steps.emplace_back(map.args());
  }
  return steps;
}

// Binary cross-entropy and Huber's loss, each with its slope.
Kernels PointLosses(Arrays& arrays, int64_t rows) {
  using enum Function;
  MapProgram map(rows);
  const uint8_t x = map.Read(arrays.Noise(rows, 20));
  const uint8_t label = map.Read(arrays.Integers(rows, 2));
  map.Apply(kSub, {map.Apply(kSoftplus, {x}), map.Apply(kMul, {x, label})},
            arrays.Noise(rows));
  map.Apply(kSub, {map.Apply(kSigmoid, {x}), label}, arrays.Noise(rows));
  const uint8_t error = map.Apply(kSub, {x, label});
  const uint8_t slope = map.Apply(
      kMin, {map.Apply(kMax, {error, map.Constant(-1.7F)}), map.Constant(1.7F)},
      arrays.Noise(rows));
  map.Apply(kMul, {slope, map.Apply(kFma, {slope, map.Constant(-0.5F), error})},
            arrays.Noise(rows));
  return {map.args()};
}

void AddMapCases(Cases& cases) {
  for (int function = 0; function < kFunctionCount; ++function) {
    cases.push_back({absl::StrCat("function ", function), [=](Arrays& arrays) {
                       return OneFunction(arrays,
                                          static_cast<Function>(function));
                     }});
  }
  // Round the CPU's vectors and blocks, and enough for three threads.
  constexpr int64_t kCounts[] = {0, 1, 15, 36, 255, 256, 257, 700, 1237};
  for (int seed = 0; seed < 96; ++seed) {
    const bool full = seed % 16 == 3;
    const int inputs = full ? MapArgs::kMaxInputs : 1 + seed % 7;
    const int instructions = full ? MapArgs::kMaxInstructions : 1 + seed % 13;
    const int64_t count =
        seed % 24 == 10 ? 18'013 : kCounts[seed % std::size(kCounts)];
    cases.push_back(
        {absl::StrCat("random program ", seed), [=](Arrays& arrays) -> Kernels {
           return {RandomMap(arrays, seed, count).Make(inputs, instructions)};
         }});
  }
  // A bias, and one for each row, whose blocks may repeat or need no copy.
  for (const int32_t width : {1, 8, 24, 256, 300}) {
    cases.push_back(
        {absl::StrCat("broadcasts of ", width), [=](Arrays& arrays) -> Kernels {
           const int32_t repeats = 1400 / width;
           const int64_t count = int64_t{5} * repeats * width;
           MapProgram program(count);
           const uint8_t bias =
               program.Read(arrays.Noise(width), {2, {width}, {1, 0}});
           const uint8_t own = program.Read(
               arrays.Noise(5 * width), {3, {width, repeats}, {1, 0, width}});
           program.Apply(Function::kSub, {bias, own, bias},
                         arrays.Noise(count));
           return {program.args()};
         }});
  }
  cases.push_back({"Adam in place", AdamSteps});
  for (const int64_t rows : {1, 37, 6007}) {
    cases.push_back(
        {absl::StrCat("losses of ", rows, " rows"),
         [=](Arrays& arrays) { return PointLosses(arrays, rows); }});
  }
}

void AddCopyCases(Cases& cases) {
  struct View {
    const char* name;
    int64_t count;
    StridedIndex index;
    bool repeats = false;  // If so, nothing can be scattered through it.
  };
  const View views[] = {
      {"nothing", 0, {2, {3}, {1, 5}}},
      {"everything", 1237, {}},
      {"a column", 77, {1, {}, {5}}},
      {"a slice", 19 * 1301, {2, {19}, {1, 23}}},
      {"a transpose", 37 * 21, {2, {37}, {21, 1}}},
      {"reversed steps", 33 * 7 * 101, {3, {33, 7}, {1, -33, 7 * 33}}},
      {"swapped heads", 16 * 5 * 3 * 4, {4, {16, 5, 3}, {1, 48, 16, 240}}},
      {"six axes", 360, {6, {2, 3, 2, 5, 3}, {180, 60, 30, 6, 2, 1}}},
      {"one value", 45, {1, {}, {0}}, true},
      {"repeated rows", 35 * 9, {2, {35}, {1, 0}}, true},
      {"repeated columns", 35 * 9, {2, {35}, {0, 1}}, true}};
  for (const View& view : views) {
    cases.push_back(
        {view.name, [=](Arrays& arrays) {
           const auto& [name, count, index, repeats] = view;
           Kernels copies = {CopyArgs{count, index, false,
                                      StridedNoise(arrays, index, count),
                                      arrays.Noise(count)}};
           if (repeats) return copies;
           copies.emplace_back(CopyArgs{count, index, true, arrays.Noise(count),
                                        StridedNoise(arrays, index, count)});
           return copies;
         }});
  }
}

Kernels Dropout(Arrays& arrays, int64_t rows, int64_t width,
                Activation activation) {
  const int64_t size = rows * width;
  return {DropoutArgs{rows, width,
                      reinterpret_cast<const uint64_t*>(arrays.Noise(2 * rows)),
                      77, 0x50000000, 1.45F, arrays.Noise(size),
                      arrays.GradientOf(activation, size), arrays.Noise(size)}};
}

}  // namespace

void AddElementwiseCases(Cases& cases) {
  AddMapCases(cases);
  AddCopyCases(cases);
  for (const int64_t count : {0, 1, 70001}) {
    cases.push_back({absl::StrCat("a range of ", count), [=](Arrays& arrays) {
                       return Kernels{RangeArgs{count, arrays.Noise(count)}};
                     }});
  }
  const int64_t sizes[][2] = {{0, 3},   {19, 0},  {19, 1},
                              {19, 15}, {19, 36}, {19, 1237}};
  for (const auto& size : sizes) {
    cases.push_back(
        {absl::StrCat(size[0], " x ", size[1]), [=](Arrays& arrays) {
           return Kernels{UniformArgs{
               size[0], size[1],
               reinterpret_cast<const uint64_t*>(arrays.Noise(2 * size[0])), 77,
               arrays.Noise(size[0] * size[1])}};
         }});
    for (int kind = 0; kind < 5; ++kind) {
      cases.push_back(
          {absl::StrCat(size[0], " x ", size[1], ", activation ", kind),
           [=](Arrays& arrays) {
             return Dropout(arrays, size[0], size[1], ActivationFor(kind));
           }});
    }
  }
}

}  // namespace lockstep::self_test
