// The cases of GroupedMatMul and GroupedWeightGradient.
#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

// A convolution over images of 6 x 7 places, at the stride 1.
struct GroupedSize {
  static constexpr int64_t kPlaces = 6 * 7;

  int groups;
  int channels;  // Of each group, as are the filters.
  int filters;
  int window;  // Its height and its width.

  int64_t terms() const { return int64_t{window} * window * channels; }
  int64_t columns() const { return int64_t{groups} * filters; }
};

// The first group's values under each place of the window.
Operand GroupedWindows(Arrays& arrays, const GroupedSize& size, int64_t images,
                       bool wild) {
  const int64_t pixel = int64_t{size.groups} * size.channels;
  const int64_t line = (6 + size.window) * pixel;
  const int64_t image = (5 + size.window) * line;
  return {wild ? arrays.WildNoise(images * image, 40)
               : arrays.Noise(images * image),
          {image, 6, line, 7, pixel},
          {line, size.window, pixel, size.channels, 1}};
}

// Odd turns read the kernel mirrored, as a gradient does.
Kernels GroupedProduct(Arrays& arrays, const GroupedSize& size, int64_t images,
                       int turn) {
  const int64_t outputs = images * GroupedSize::kPlaces * size.columns();
  const int64_t weights = size.terms() * size.columns();
  GroupedMatMulArgs args = {
      .groups = size.groups,
      .a_step = size.channels,
      .b_step = size.filters,
      .first = {.m = images * GroupedSize::kPlaces,
                .n = size.filters,
                .k = size.terms(),
                .a = GroupedWindows(arrays, size, images, turn % 4 == 3),
                .b = Operand::RowMajor(arrays.Noise(weights), size.columns()),
                .out = arrays.Noise(outputs)}};
  MatMulArgs& first = args.first;
  if (turn % 2 == 0) {
    first.bias = arrays.Noise(size.columns());
    first.activation = ActivationFor(turn);
    return {args};
  }
  const int64_t tap = size.channels * size.columns();
  first.b = {
      first.b.data + weights - tap,
      {.outer_stride = -tap, .inner_size = size.channels, .inner_stride = 1},
      {.outer_stride = int64_t{size.groups} * size.channels}};
  args.b_step = size.channels;
  first.activation_gradient = arrays.GradientOf(ActivationFor(turn), outputs);
  return {args};
}

// Each subtree of the held lanes, and then the last lane with a carry.
Kernels GroupedGradients(Arrays& arrays, const GroupedSize& size,
                         const LaneLayout& layout, bool with_bias) {
  const int64_t images = layout.rows();
  const int64_t outputs = (size.terms() + 1) * size.columns();
  GroupedWeightGradientArgs args = {
      .groups = size.groups,
      .a_step = size.channels,
      .first = {
          .m = size.terms(),
          .n = size.filters,
          .a = GroupedWindows(arrays, size, images, false).Transposed(),
          .b = arrays.Noise(images * GroupedSize::kPlaces * size.columns()),
          .terms_per_row = GroupedSize::kPlaces,
          .with_bias = with_bias}};
  Kernels kernels;
  for (const LaneRange subtree : Subtrees(layout.held)) {
    args.first.lanes = {layout, subtree};
    args.first.out = arrays.Noise(outputs);
    kernels.emplace_back(args);
  }
  args.first.lanes = {layout, {layout.held.end() - 1, 1}, /*carry=*/true};
  args.first.out = arrays.Sums(outputs);
  kernels.emplace_back(args);
  return kernels;
}

}  // namespace

void AddGroupedCases(Cases& cases) {
  const GroupedSize sizes[] = {{3, 1, 1, 1},  {32, 1, 1, 3}, {83, 1, 1, 2},
                               {19, 1, 1, 5}, {5, 1, 2, 3},  {5, 2, 1, 3},
                               {4, 4, 4, 3},  {2, 31, 3, 3}, {2, 2, 131, 1},
                               {0, 1, 1, 3},  {3, 2, 0, 2}};
  const LaneLayout layouts[] = {{8, {1, 7}, 3, 6}, {2, {0, 2}, 1, 7}};
  int turn = 0;
  for (const GroupedSize& size : sizes) {
    const std::string name =
        absl::StrCat(size.groups, " groups of ", size.channels, " x ",
                     size.filters, " in windows of ", size.window);
    for (const int64_t images : {1, 5, 0, 2}) {
      cases.push_back(
          {absl::StrCat(name, ", ", images, " images"), [=](Arrays& arrays) {
             return GroupedProduct(arrays, size, images, turn);
           }});
      ++turn;
    }
    for (const LaneLayout& layout : layouts) {
      cases.push_back({absl::StrCat(name, ", ", layout.lanes, " lanes"),
                       [=](Arrays& arrays) {
                         return GroupedGradients(arrays, size, layout,
                                                 (turn + layout.phase) % 4 > 0);
                       }});
    }
    ++turn;
  }
}

}  // namespace lockstep::self_test
