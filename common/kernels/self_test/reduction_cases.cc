// The cases of Reduce, LaneTotal and Normalize.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

// Sums in float64 hide their order unless large terms cancel. So a third of
// these values are +2^40 or -2^40.
float* Cancelling(Arrays& arrays, int64_t size) {
  return arrays.New(size, [](Random random, int64_t i) {
    const float value = random.Signed(i);
    return random.Bits(i) % 3 == 0 ? std::copysign(0x1p40F, value) : value;
  });
}

// Ordinary values, cancelling ones, and some extreme ones.
std::vector<const float*> ThreeInputs(Arrays& arrays, int64_t size) {
  return {arrays.Noise(size, 3), Cancelling(arrays, size),
          arrays.WildNoise(size, 20)};
}

Kernels Reductions(Arrays& arrays, ReduceArgs args) {
  const int64_t results =
      args.outer * BlocksOf(args.size, args.block) * args.columns;
  Kernels kernels;
  const int64_t size = args.outer * args.size * args.columns;
  const float* const factors = arrays.Noise(size, 3);
  for (const float* x : ThreeInputs(arrays, size)) {
    for (const Reduction reduction :
         {Reduction::kSum, Reduction::kNorm, Reduction::kMax}) {
      args.reduction = reduction;
      args.x = x;
      for (const float* times : {static_cast<const float*>(nullptr), factors}) {
        args.times = times;
        args.out = arrays.Noise(results);
        kernels.emplace_back(args);
      }
    }
  }
  return kernels;
}

Kernels LaneTotals(Arrays& arrays, const LaneLayout& layout, int64_t width) {
  const int64_t size = layout.rows() * width;
  Kernels kernels;
  for (const float* x : ThreeInputs(arrays, size))
    kernels.emplace_back(LaneTotalArgs{layout, width, x, arrays.Noise(size)});
  return kernels;
}

Kernels Normalizations(Arrays& arrays, int64_t vectors, int64_t width) {
  const int64_t size = vectors * width;
  Kernels kernels;
  for (const float* x : ThreeInputs(arrays, size)) {
    float* const y = arrays.Noise(size);
    float* const scales = arrays.Noise(vectors);
    kernels.emplace_back(NormalizeArgs{vectors, width, 1e-3F, x, y, scales});
    kernels.emplace_back(NormalizeBackwardArgs{
        vectors, width, y, scales, arrays.Noise(size), arrays.Noise(size)});
  }
  return kernels;
}

}  // namespace

void AddReductionCases(Cases& cases) {
  // Outer, size, block and columns.
  const int64_t shapes[][4] = {
      {0, 4, 4, 3},    {3, 0, 4, 3},    {3, 4, 4, 0},         {1, 1, 1, 1},
      {67, 15, 15, 1}, {41, 49, 49, 1}, {1, 23'001, 1024, 1}, {5, 9, 9, 2},
      {7, 10, 4, 16},  {3, 2, 5, 37},   {11, 50, 50, 41},     {2, 3, 3, 531}};
  for (const auto& [outer, size, block, columns] : shapes) {
    const ReduceArgs args = {
        .outer = outer, .size = size, .block = block, .columns = columns};
    cases.push_back({absl::StrCat(outer, " x ", size, " x ", columns,
                                  " in blocks of ", block),
                     [=](Arrays& arrays) { return Reductions(arrays, args); }});
  }

  const LaneLayout layouts[] = {
      {4, {0, 4}, 0, 0}, {8, {0, 8}, 6, 5}, {8, {1, 6}, 3, 437}};
  for (const LaneLayout& layout : layouts) {
    for (const int64_t width : {0, 1, 16, 53}) {
      cases.push_back(
          {absl::StrCat(layout.rows(), " rows of ", width),
           [=](Arrays& arrays) { return LaneTotals(arrays, layout, width); }});
    }
  }

  const int64_t sizes[][2] = {{0, 4},   {5, 1},   {33, 7},
                              {19, 16}, {21, 49}, {23, 384}};
  for (const auto& size : sizes) {
    cases.push_back(
        {absl::StrCat(size[0], " vectors of ", size[1]), [=](Arrays& arrays) {
           return Normalizations(arrays, size[0], size[1]);
         }});
  }
}

}  // namespace lockstep::self_test
