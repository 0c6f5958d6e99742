#include "common/graph/op.h"

#include "common/base/messages.h"

namespace lockstep::graph {

Shapes ShapesIf(bool fits, std::string_view needs, std::vector<Shape> shapes) {
  if (!fits) return BadInput("needs %s", needs);
  return shapes;
}

Shapes SameShape(const Node& node) {
  return std::vector<Shape>{node.inputs[0].shape()};
}

Shape WithLast(Shape shape, int64_t size) {
  if (!shape.empty()) shape.back() = size;
  return shape;
}

}  // namespace lockstep::graph
