#include "tests/graph/float64_ops.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/graph/op.h"
#include "common/kernels/formulas/scalar.h"
#include "glog/logging.h"

namespace lockstep::graph::test {
namespace {

using View = Eigen::Map<const Table>;
using Vector = Eigen::RowVectorXd;

// One row of a node's work.
struct Operands {
  const Node& node;
  const std::vector<const Table*>& inputs;
  const BatchRows& batch;
  Kinks& kinks;
  int64_t row;

  const Shape& shape(int input) const { return node.inputs[input].shape(); }
  const Shape& result_shape() const { return node.outputs[0].shape(); }
  int64_t integer(int index) const { return node.attributes.integers[index]; }
  double number() const { return node.attributes.number; }

  // An input's elements in this row.
  const double* x(int input) const {
    return inputs[input]->row(node.inputs[input].has_rows() ? row : 0).data();
  }
  // The same, with a column for each position of the last axis.
  View matrix(int input) const {
    const Value value = node.inputs[input];
    return {x(input), value.count() / value.size(-1), value.size(-1)};
  }
};

// The place of an element. Axes that `shape` lacks or has only once are
// ignored, which is both how a broadcast reads and where a reduction writes.
int64_t PlaceOf(const Shape& shape, const Shape& at) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1)
      place = place * shape[axis] + at[at.size() - shape.size() + axis];
  }
  return place;
}

// Collects element(at) for each position in `shape`, in row-major order.
Table Tabulate(const Shape& shape, absl::FunctionRef<double(Shape&)> element) {
  Table result(1, ElementCount(shape));
  Shape at(shape.size());
  for (int64_t place = 0; place < result.size(); ++place) {
    for (int64_t axis = std::ssize(shape), rest = place; axis-- > 0;) {
      at[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    result(place) = element(at);
  }
  return result;
}

Table Times(const Table& a, const Table& b) { return a.lazyProduct(b); }
Table Oriented(const View& matrix, int64_t transpose) {
  return transpose != 0 ? Table(matrix.transpose()) : Table(matrix);
}

double Largest(const std::vector<double>& values, Kinks& kinks) {
  const double largest = std::ranges::max(values);
  for (const double value : values) kinks.Less(value, largest);
  return largest;
}

Table Sums(const Operands& o, bool of_squares) {
  Table sums = Table::Zero(1, ElementCount(o.result_shape()));
  Tabulate(o.shape(0), [&](Shape& at) {
    const double x = o.x(0)[PlaceOf(o.shape(0), at)];
    return sums(PlaceOf(o.result_shape(), at)) += of_squares ? x * x : x;
  });
  return sums;
}

// Calls visit(pixel, tap) for each pixel of `image` under the window at `at`.
void ForEachTap(const Operands& o, const Shape& image, const Shape& at,
                absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const bool dilates = o.node.attributes.integers.size() > 8;
  const auto place = [&](int axis, int64_t tap) {
    return at[axis] * o.integer(2 + axis) - o.integer(4 + axis) +
           tap * (dilates ? o.integer(8 + axis) : 1);
  };
  for (int64_t i = 0; i < o.integer(0); ++i) {
    for (int64_t j = 0; j < o.integer(1); ++j) {
      const int64_t y = place(0, i);
      const int64_t x = place(1, j);
      if (y >= 0 && y < image[0] && x >= 0 && x < image[1])
        visit(y * image[1] + x, i * o.integer(1) + j);
    }
  }
}

// Calls visit(element of `image`, weight) for each term of the element `at` of
// a convolution's result.
void ForEachTerm(const Operands& o, const Shape& image, const Shape& at,
                 absl::FunctionRef<void(int64_t, double)> visit) {
  const int64_t channels = o.shape(1)[2];
  const int64_t group = at[2] / (o.shape(1)[3] / (image[2] / channels));
  ForEachTap(o, image, at, [&](int64_t pixel, int64_t tap) {
    for (int64_t c = 0; c < channels; ++c) {
      visit(pixel * image[2] + group * channels + c,
            o.matrix(1)(tap * channels + c, at[2]));
    }
  });
}

std::vector<double> UnderWindow(const Operands& o, const Shape& at) {
  std::vector<double> values;
  ForEachTap(o, o.shape(0), at, [&](int64_t pixel, int64_t /*tap*/) {
    values.push_back(o.matrix(0)(pixel, at[2]));
  });
  return values;
}

// Row t of `states` follows step t.
Table StatesWanted(const Operands& o, const Table& states) {
  return o.integer(0) != 0 ? states : Table(states.bottomRows(1));
}

// Whether input `mask` is there and rules out step t, which then keeps the
// state.
bool KeepsState(const Operands& o, int mask, int64_t t, Table& states) {
  if (std::ssize(o.inputs) <= mask || o.x(mask)[t] != 0) return false;
  states.row(t).setZero();
  if (t > 0) states.row(t) = states.row(t - 1);
  return true;
}

Table Elementwise(const Operands& o) {
  const auto definition = ElementDefinition(o.node.op->name);
  return Tabulate(o.result_shape(), [&](Shape& at) {
    const auto x = [&](int i) {
      return i < std::ssize(o.inputs) ? o.x(i)[PlaceOf(o.shape(i), at)] : 0;
    };
    return definition({x(0), x(1), x(2), o.number(), o.kinks});
  });
}

Table Float64Lstm(const Operands& o) {
  const View x = o.matrix(0);
  const int64_t units = o.shape(1)[1] / 4;
  Table states(x.rows(), units);
  Vector cell = Vector::Zero(units);
  Table joined = Table::Zero(1, x.cols() + units + 1);  // x, h and 1.
  joined(joined.size() - 1) = 1;
  for (int64_t t = 0; t < x.rows(); ++t) {
    if (KeepsState(o, 2, t, states)) continue;
    joined.leftCols(x.cols()) = x.row(t);
    const Table z = Times(joined, o.matrix(1));
    for (int64_t u = 0; u < units; ++u) {
      cell(u) = Logistic(z(units + u)) * cell(u) +
                Logistic(z(u)) * std::tanh(z(2 * units + u));
      states(t, u) = Logistic(z(3 * units + u)) * std::tanh(cell(u));
      joined(x.cols() + u) = states(t, u);
    }
  }
  return StatesWanted(o, states);
}

Table Float64Gru(const Operands& o) {
  const int64_t units = o.shape(2)[0];
  Table states(o.shape(0)[0], units);
  Table h = Table::Zero(1, units);
  for (int64_t t = 0; t < states.rows(); ++t) {
    if (KeepsState(o, 4, t, states)) continue;
    const Table a = Times(o.matrix(0).row(t), o.matrix(1)) + o.matrix(3).row(0);
    const Table b = Times(h, o.matrix(2)) + o.matrix(3).row(1);
    for (int64_t u = 0; u < units; ++u) {
      const double z = Logistic(a(u) + b(u));
      const double r = Logistic(a(units + u) + b(units + u));
      const double candidate =
          std::tanh(a(2 * units + u) + r * b(2 * units + u));
      states(t, u) = h(u) = z * h(u) + (1 - z) * candidate;
    }
  }
  return StatesWanted(o, states);
}

Table Float64Softmax(const Operands& o) {
  Table y = o.matrix(0).array().exp();
  for (auto row : y.rowwise()) row /= row.sum();
  return y;
}

using O = const Operands&;
using Definition = Table (*)(O);

// A definition gives one row's result, in any shape. That of a lane sum gives
// what the row adds to the sum.
const std::map<std::string_view, Definition>& Definitions() {
  static const auto& table = *new std::map<std::string_view, Definition>{
      {"reshape", [](O o) -> Table { return o.matrix(0); }},
      {"transpose",
       [](O o) {
         Shape from(o.shape(0).size());
         return Tabulate(o.result_shape(), [&](Shape& at) {
           for (int i = 0; i < std::ssize(at); ++i) from[o.integer(i)] = at[i];
           return o.x(0)[PlaceOf(o.shape(0), from)];
         });
       }},
      {"slice",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           at[o.integer(0)] = o.integer(1) + at[o.integer(0)] * o.integer(3);
           return o.x(0)[PlaceOf(o.shape(0), at)];
         });
       }},
      {"concat",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           const int64_t axis = o.integer(0);
           int part = 0;
           while (at[axis] >= o.shape(part)[axis])
             at[axis] -= o.shape(part++)[axis];
           return o.x(part)[PlaceOf(o.shape(part), at)];
         });
       }},
      {"pad",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           const int64_t from = at[o.integer(0)] -= o.integer(1);
           const bool inside = from >= 0 && from < o.shape(0)[o.integer(0)];
           return inside ? o.x(0)[PlaceOf(o.shape(0), at)] : 0;
         });
       }},
      {"range",
       [](O o) {
         return Tabulate({o.integer(0)},
                         [](Shape& at) { return static_cast<double>(at[0]); });
       }},
      {"reduce_sum", [](O o) { return Sums(o, false); }},
      {"reduce_norm",
       [](O o) {
         Table norms = Sums(o, true).cwiseSqrt();
         for (const double norm : norms.row(0)) o.kinks.Less(0, norm);
         return norms;
       }},
      {"reduce_max",
       [](O o) {
         std::vector<std::vector<double>> sets(ElementCount(o.result_shape()));
         Tabulate(o.shape(0), [&](Shape& at) {
           return sets[PlaceOf(o.result_shape(), at)].emplace_back(
               o.x(0)[PlaceOf(o.shape(0), at)]);
         });
         return Tabulate({std::ssize(sets)}, [&](Shape& at) {
           return Largest(sets[at[0]], o.kinks);
         });
       }},
      {"normalize",
       [](O o) {
         Table y = o.matrix(0);
         for (auto row : y.rowwise()) {
           row.array() -= row.mean();
           row /= std::sqrt(row.cwiseAbs2().mean() + o.number());
         }
         return y;
       }},
      {"matmul",
       [](O o) {
         return Times(o.matrix(0), Oriented(o.matrix(1), o.integer(0)));
       }},
      {"batch_matmul",
       [](O o) {
         const auto factor = [&](int input, int64_t index) {
           const int64_t rows = o.node.inputs[input].size(-2);
           const int64_t columns = o.node.inputs[input].size(-1);
           return Oriented({o.x(input) + index * rows * columns, rows, columns},
                           o.integer(input));
         };
         const Value y = o.node.outputs[0];
         Table products(y.count() / y.size(-1), y.size(-1));
         for (int64_t i = 0; i * y.size(-2) < products.rows(); ++i) {
           products.middleRows(i * y.size(-2), y.size(-2)) =
               Times(factor(0, i), factor(1, i));
         }
         return products;
       }},
      {"packed_matmul",
       [](O o) {
         Table row = Table::Zero(1, o.shape(1)[0]);
         const double* from = o.x(0);
         double* to = row.data();
         for (int i = 0; i < std::ssize(o.node.attributes.integers); i += 2) {
           for (int64_t j = 0; j < o.integer(i); ++j) *to++ = *from++;
           if (o.integer(i + 1) == 0) continue;
           const double hot = *from++;
           for (int j = 0; j < o.integer(i + 1); ++j) *to++ = j == hot ? 1 : 0;
         }
         return Times(row, o.matrix(1));
       }},
      {"gather",
       [](O o) {
         Table rows(o.node.inputs[1].count(), o.shape(0)[1]);
         for (int64_t i = 0; i < rows.rows(); ++i) {
           const int64_t id = std::lround(o.x(1)[i]);
           rows.row(i) =
               o.matrix(0).row(id >= 0 && id < o.shape(0)[0] ? id : 0);
         }
         return rows;
       }},
      {"convolution",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           double sum = 0;
           ForEachTerm(o, o.shape(0), at, [&](int64_t i, double weight) {
             sum += o.x(0)[i] * weight;
           });
           return sum;
         });
       }},
      {"transposed_convolution",
       [](O o) {
         Table image = Table::Zero(1, ElementCount(o.result_shape()));
         Tabulate(o.shape(0), [&](Shape& at) {
           const double x = o.x(0)[PlaceOf(o.shape(0), at)];
           ForEachTerm(o, o.result_shape(), at, [&](int64_t i, double weight) {
             image(i) += x * weight;
           });
           return x;
         });
         return image;
       }},
      {"max_pool",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           return Largest(UnderWindow(o, at), o.kinks);
         });
       }},
      {"average_pool",
       [](O o) {
         return Tabulate(o.result_shape(), [&](Shape& at) {
           const std::vector<double> values = UnderWindow(o, at);
           return View(values.data(), 1, std::ssize(values)).mean();
         });
       }},
      {"softmax", Float64Softmax},
      {"cross_entropy",
       [](O o) {
         const Table p = Float64Softmax(o);
         return Tabulate({p.rows()}, [&](Shape& at) {
           return -std::log(p(at[0], std::lround(o.x(1)[at[0]])));
         });
       }},
      {"lstm", Float64Lstm},
      {"gru", Float64Gru},
      {"masked_lstm", Float64Lstm},
      {"masked_gru", Float64Gru},
      {"dropout",
       [](O o) {
         const double rate = static_cast<double>(o.integer(1)) * 0x1p-32;
         return Tabulate({ElementCount(o.shape(0))}, [&](Shape& at) {
           const double draw =
               scalar::DropoutBits(o.batch.keys[o.row], o.integer(0), at[0]) *
               0x1p-32;
           return draw < rate ? 0 : o.x(0)[at[0]] / (1 - rate);
         });
       }},
      {"uniform",
       [](O o) {
         return Tabulate({o.node.outputs[0].count()}, [&](Shape& at) {
           const uint32_t bits =
               scalar::DropoutBits(o.batch.keys[o.row], o.integer(0), at[0]);
           return (std::floor(bits / 512.0) + 0.5) * 0x1p-23;
         });
       }},
      {"lane_total",
       [](O o) {
         Table total = Table::Zero(1, o.inputs[0]->cols());
         for (int64_t row = 0; row < o.inputs[0]->rows(); ++row) {
           if (o.batch.lanes[row] == o.batch.lanes[o.row])
             total += o.inputs[0]->row(row);
         }
         return total;
       }},
      {"lane_sum",
       [](O o) -> Table {
         const int64_t width = ElementCount(o.result_shape());
         return View(o.x(0), o.inputs[0]->cols() / width, width)
             .colwise()
             .sum();
       }},
      {"weight_gradient",
       [](O o) { return Times(Oriented(o.matrix(0), 1), o.matrix(1)); }},
      // One worker has the whole batch here.
      {"all_reduce", [](O o) -> Table { return o.matrix(0); }},
  };
  return table;
}

}  // namespace

Table ApplyInFloat64(const Node& node, const std::vector<const Table*>& inputs,
                     const BatchRows& batch, Kinks& kinks) {
  const auto found = Definitions().find(node.op->name);
  const bool listed = found != Definitions().end();
  CHECK(listed || ElementDefinition(node.op->name) != nullptr)
      << "give " << node.op->name << " a float64 definition";
  const Definition definition = listed ? found->second : Elementwise;

  const Value value = node.outputs[0];
  const bool summed = value.scope() == Scope::kLaneSum;
  Table result(value.has_rows() || summed ? std::ssize(batch.lanes) : 1,
               value.count());
  for (int64_t row = 0; row < result.rows(); ++row) {
    const Table one = definition({node, inputs, batch, kinks, row});
    CHECK_EQ(one.size(), value.count()) << node.op->name;
    result.row(row) = View(one.data(), 1, one.size());
  }
  return summed ? Table(result.colwise().sum()) : result;
}

}  // namespace lockstep::graph::test
