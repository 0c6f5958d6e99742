#include "common/layers/axes.h"

#include <algorithm>
#include <numeric>

namespace lockstep {

Value MoveAxis(Value x, int from, int to) {
  if (from == to) return x;
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return Transpose(x, axes);
}

Value WithUnitAxis(Value x) {
  Shape shape = x.shape();
  shape.push_back(1);
  return Reshape(x, shape);
}

absl::Status CheckBroadcast(Values x) {
  const int rank = std::ranges::max(x, {}, &Value::rank).rank();
  for (int axis = -rank; axis < 0; ++axis) {
    const auto size = [&](Value each) { return each.size(axis); };
    const Value widest = std::ranges::max(x, {}, size);
    for (const Value each : x) {
      if (size(each) == 1 || size(each) == size(widest)) continue;
      return BadInput(
          "the shapes %s and %s do not fit; make them equal, for example with "
          "a dense layer or a 1 x 1 convolution on one",
          ShapeText(each.shape()), ShapeText(widest.shape()));
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
