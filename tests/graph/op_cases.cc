#include "tests/graph/op_cases.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/nn/batch_norm.h"

namespace lockstep::graph::test {
namespace {

using Values = const std::vector<Value>&;

class CaseTable {
 public:
  // Adds a case for each choice of which inputs have rows. `rows` has a letter
  // for each input: r if it has rows, w if it has none, ? for either, and = for
  // the same as the input before.
  void Add(const std::string& name, std::string rows,
           const std::vector<Shape>& shapes,
           const std::function<Value(Values)>& build) {
    if (const size_t open = rows.find_first_of("?="); open != rows.npos) {
      for (const char choice : {'r', 'w'}) {
        std::string chosen = rows;
        chosen[open] = choice;
        if (rows[open] == '?' || rows[open - 1] == choice)
          Add(name, chosen, shapes, build);
      }
      return;
    }
    std::string title = name;
    for (size_t i = 0; i < shapes.size(); ++i)
      absl::StrAppend(&title, " ", rows.substr(i, 1), ShapeText(shapes[i]));
    cases.push_back({title, [=](Example& e) {
                       std::vector<Value> inputs;
                       inputs.reserve(shapes.size());
                       for (size_t i = 0; i < shapes.size(); ++i) {
                         inputs.push_back(rows[i] == 'r'
                                              ? e.Rows(shapes[i])
                                              : e.Weights(shapes[i]));
                       }
                       return build(inputs);
                     }});
  }

  std::vector<OpCase> cases;
};

void AddElementwiseCases(CaseTable& t) {
  const std::pair<const char*, Value (*)(Value)> unary[] = {
      {"identity",
       [](Value x) {
         return x.graph().Add(ElementwiseOp(Function::kIdentity), {x});
       }},
      {"negate", [](Value x) { return -x; }},
      {"abs", Abs},
      {"sqrt", [](Value x) { return Sqrt(x + 1.5); }},
      {"flush_tiny", FlushTiny},
      {"exp", [](Value x) { return Exp(x * 2); }},
      {"log", [](Value x) { return Log(x + 1.5); }},
      {"erf", [](Value x) { return Erf(x * 3); }},
      {"softplus", [](Value x) { return Softplus(x * 5); }},
      {"cube", [](Value x) { return Pow(x, 3); }},
      {"power of zero", [](Value x) { return Pow(x * 0, x + 2.5); }},
      {"zeroth power", [](Value x) { return Pow(Relu(x), 0); }},
      {"sin", [](Value x) { return Sin(x * 5); }},
      {"cos", [](Value x) { return Cos(x * 5); }},
      {"relu", Relu},
      {"leaky_relu", [](Value x) { return LeakyRelu(x, 0.3F); }},
      {"tanh", [](Value x) { return Tanh(x * 3); }},
      {"sigmoid", [](Value x) { return Sigmoid(x * 3); }},
      {"one input twice", [](Value x) { return Max(x * x, x * x); }},
  };
  for (const auto& [name, f] : unary)
    t.Add(name, "?", {{2, 9}}, [f](Values x) { return f(x[0]); });

  const std::pair<const char*, Value (*)(Term, Term)> binary[] = {
      {"add", operator+ },
       {"sub", operator- },
        {
            "mul",
            operator* },
            {"div", [](Term a, Term b) { return a / (b + 2); }},
            {"max", Max},
            {"min", Min},
            {"less", Less},
            {"equal", [](Term a, Term b) { return Equal(Max(a, b), b); }},
            {"pow", [](Term a, Term b) { return Pow(a + 1.5, b); }},
       };
  const std::vector<Shape> pairs[] = {
      {{2, 3}, {2, 3}}, {{2, 3}, {3}}, {{}, {2, 3}}, {{2, 1, 3}, {2, 1}}};
  for (const auto& [name, f] : binary) {
    for (const std::vector<Shape>& shapes : pairs)
      t.Add(name, "??", shapes, [f](Values x) { return f(x[0], x[1]); });
  }
  t.Add("add", "??", {{2, 2, 1, 2, 3}, {1, 2, 1, 1}},
        [](Values x) { return x[0] + x[1]; });
  t.Add("fma", "???", {{2, 3}, {3}, {2, 1}},
        [](Values x) { return Fma(x[0], x[1], x[2]); });
  t.Add("select", "???", {{2, 3}, {3}, {2, 1}},
        [](Values x) { return Select(Less(x[0], 0), x[1], x[2]); });
  for (const Scope scope : {Scope::kReplicated, Scope::kRow}) {
    t.Add("broadcast", scope == Scope::kRow ? "?" : "w", {{3, 1}},
          [=](Values x) { return Broadcast(x[0], {{2, 3, 4}, scope}); });
  }
}

void AddLayoutCases(CaseTable& t) {
  t.Add("reshape", "?", {{2, 6}},
        [](Values x) { return Reshape(x[0], {3, 1, 4}); });
  for (const Shape& axes : {Shape{0, 1, 2}, {0, 2, 1}, {1, 2, 0}, {2, 1, 0}}) {
    t.Add("transpose " + ShapeText(axes), "?", {{2, 3, 4}},
          [=](Values x) { return Transpose(x[0], axes); });
  }
  for (const int axis : {0, 1, -1}) {
    const std::string along = absl::StrCat(" along ", axis);
    // The start, the count and the step.
    for (const Shape& s : {Shape{1, 2, 1}, {0, 2, 3}, {3, 2, -2}, {2, 1, -7}}) {
      t.Add("slice " + ShapeText(s) + along, "?", {{4, 5, 4}},
            [=](Values x) { return Slice(x[0], axis, s[0], s[1], s[2]); });
    }
    for (const Shape& s : {Shape{1, 2}, {0, 1}, {3, 0}}) {
      t.Add("pad " + ShapeText(s) + along, "?", {{2, 1, 3}},
            [=](Values x) { return Pad(x[0], axis, s[0], s[1]); });
    }
    t.Add("reverse" + along, "?", {{2, 3, 4}},
          [=](Values x) { return Reverse(x[0], axis); });
    t.Add("concat" + along, "?=", {{2, 3, 2}, {2, 3, 2}},
          [=](Values x) { return Concat({x[1], x[0], x[1]}, axis); });
  }
  t.Add("range", "?", {{2, 19}},
        [](Values x) { return x[0] * Range(x[0].graph(), 19); });
  t.Add("concat in order", "?==", {{1, 3}, {4, 3}, {2, 3}},
        [](Values x) { return Concat(x, 0); });
  t.Add("concat of one", "?", {{2, 3}}, [](Values x) { return Concat(x, 1); });
}

void AddReductionCases(CaseTable& t) {
  const std::pair<std::string, Value (*)(Value, int, int)> reductions[] = {
      {"reduce_sum", ReduceSum},
      {"reduce_norm", ReduceNorm},
      {"reduce_max", ReduceMax}};
  for (const auto& [name, f] : reductions) {
    for (const auto& [first, end] :
         {std::pair(0, 3), {0, 1}, {1, 2}, {1, 3}, {1, 1}}) {
      t.Add(absl::StrCat(name, " from ", first, " to ", end), "?", {{2, 3, 4}},
            [=](Values x) { return f(x[0], first, end); });
    }
    // The first goes in blocks, and the second does not.
    t.Add(name, "?", {{2, 4200}}, [=](Values x) { return f(x[0], 1, 2); });
    t.Add(name, "w", {{4200, 2}}, [=](Values x) { return f(x[0], 0, 1); });
  }
  t.Add("norm of zeros", "?", {{3}},
        [](Values x) { return ReduceNorm(x[0] * 0, 0, 1); });
  t.Add("equal maxima", "?", {{3}},
        [](Values x) { return ReduceMax(Concat({x[0], x[0]}, 0), 0, 1); });
  for (const Shape& shape : {Shape{1}, {2, 5}, {37}}) {
    t.Add("normalize", "?", {shape},
          [](Values x) { return Normalize(x[0], 0.01F); });
    t.Add("softmax", "?", {shape}, [](Values x) { return Softmax(x[0] * 3); });
    t.cases.push_back({"cross_entropy " + ShapeText(shape), [=](Example& e) {
                         const Value logits = e.Rows(shape) * 3;
                         return CrossEntropy(
                             logits,
                             e.Ids(WithLast(shape, 1), 0, shape.back() - 1));
                       }});
  }
}

void AddProductCases(CaseTable& t) {
  const auto matrix = [](int64_t rows, int64_t columns, bool transpose) {
    return transpose ? Shape{columns, rows} : Shape{rows, columns};
  };
  for (const bool tb : {false, true}) {
    for (const Shape& shape : {Shape{3}, {2, 2, 3}, {70}}) {
      t.Add(absl::StrCat("matmul ", tb), "?w",
            {shape, matrix(shape.back(), 19, tb)},
            [=](Values x) { return MatMul(x[0], x[1], tb); });
    }
    for (const bool ta : {false, true}) {
      for (const Shape& outer : {Shape{}, {2, 3}}) {
        std::vector<Shape> shapes = {matrix(2, 3, ta), matrix(3, 4, tb)};
        for (Shape& shape : shapes)
          shape.insert(shape.begin(), outer.begin(), outer.end());
        t.Add(absl::StrCat("batch_matmul ", ta, " ", tb), "?=", shapes,
              [=](Values x) { return BatchMatMul(x[0], x[1], ta, tb); });
      }
    }
  }
  t.Add("dense layers", "?wwww", {{2, 3}, {3, 4}, {4}, {4, 2}, {2}},
        [](Values x) {
          return Sigmoid(MatMul(Relu(MatMul(x[0], x[1]) + x[2]), x[3]) + x[4]);
        });

  for (const Shape& shape : {Shape{}, {2, 3}}) {
    t.cases.push_back({"gather " + ShapeText(shape), [=](Example& e) {
                         const Value table = e.Weights({4, 3});
                         return Gather(table, e.Ids(shape, -1, 5));
                       }});
  }
  for (const int repeats : {1, 16, 35}) {
    t.cases.push_back(
        {absl::StrCat("packed_matmul of ", 4 * repeats, " segments"),
         [=](Example& e) {
           std::vector<PackedSegment> segments;
           for (int i = 0; i < repeats; ++i)
             segments.insert(segments.end(), {{2, 3}, {0, 2}, {1, 1}, {1, 0}});
           const Value x = e.Packed(segments);
           const Value y =
               PackedMatMul(x, segments, e.Weights({10 * repeats, 3}));
           return LeakyRelu(y + e.Weights({3}), 0.5F);
         }});
  }
}

void AddConvolutionCases(CaseTable& t, const std::string& name,
                         const WindowGeometry& g) {
  // The groups, and the channels and the filters of each.
  for (const Shape& s : {Shape{1, 2, 3}, {2, 2, 3}, {3, 1, 1}, {2, 1, 2}}) {
    const Shape image = {g.input.height, g.input.width, s[0] * s[1]};
    const Shape kernel = {g.window.height, g.window.width, s[1], s[0] * s[2]};
    const Shape result = {g.output.height, g.output.width, kernel[3]};
    t.Add("convolution " + name, "rw", {image, kernel},
          [=](Values x) { return Convolution(x[0], x[1], g); });
    t.Add("fused convolution " + name, "rww", {image, kernel, {kernel[3]}},
          [=](Values x) {
            return Tanh(Convolution(Tanh(x[0]), x[1], g) + x[2]);
          });
    t.Add("transposed convolution " + name, "rww", {result, kernel, {image[2]}},
          [=, groups = s[0]](Values x) {
            return Tanh(TransposedConvolution(x[0], x[1], g, groups) + x[2]);
          });
  }
}

void AddWindowCases(CaseTable& t) {
  const std::pair<std::string, WindowGeometry> geometries[] = {
      {"valid", WindowsOver({4, 5}, {2, 3})},
      {"of single pixels", WindowsOver({3, 2}, {1, 1})},
      {"same", WindowsOver({4, 3}, {3, 2}, {1, 1}, {1, 0}, {1, 1})},
      {"with pixels left over", WindowsOver({6, 5}, {3, 2}, {2, 2})},
      {"with gaps", WindowsOver({5, 7}, {1, 2}, {2, 3})},
      {"strided and padded",
       WindowsOver({5, 6}, {3, 3}, {2, 2}, {1, 0}, {1, 1})},
      {"causal", WindowsOver({1, 6}, {1, 3}, {1, 1}, {0, 2})},
      {"causal and strided", WindowsOver({1, 8}, {1, 3}, {1, 2}, {0, 2})},
      {"over the whole image",
       WindowsOver({2, 2}, {4, 3}, {1, 1}, {3, 2}, {3, 2})},
  };
  for (const auto& [name, g] : geometries) {
    const Shape image = {g.input.height, g.input.width, 2};
    AddConvolutionCases(t, name, g);
    t.Add("max_pool " + name, "r", {image},
          [=](Values x) { return Pool(x[0], Pooling::kMax, g); });
    t.Add("average_pool " + name, "r", {image},
          [=](Values x) { return Pool(x[0], Pooling::kAverage, g); });
  }
  AddConvolutionCases(
      t, "dilated",
      WindowsOver({5, 7}, {2, 3}, {1, 1}, {0, 0}, {0, 0}, {3, 2}));
  AddConvolutionCases(
      t, "dilated downwards",
      WindowsOver({4, 3}, {3, 2}, {1, 1}, {2, 0}, {2, 1}, {2, 1}));
  AddConvolutionCases(
      t, "dilated, strided and causal",
      WindowsOver({1, 8}, {1, 3}, {1, 2}, {0, 8}, {0, 0}, {1, 4}));
}

void AddRecurrentCases(CaseTable& t) {
  for (const bool sequences : {false, true}) {
    // The steps, the inputs and the units.
    for (const Shape& s : {Shape{1, 1, 1}, {4, 5, 2}, {3, 2, 17}}) {
      const int64_t units = s[2];
      t.Add(absl::StrCat("lstm ", sequences), "rw",
            {{s[0], s[1]}, {s[1] + units + 1, 4 * units}},
            [=](Values x) { return Lstm(x[0], x[1], sequences); });
      t.Add(
          absl::StrCat("gru ", sequences), "rwww",
          {{s[0], s[1]}, {s[1], 3 * units}, {units, 3 * units}, {2, 3 * units}},
          [=](Values x) { return Gru(x[0], x[1], x[2], x[3], sequences); });
      const std::string masked =
          absl::StrCat(" with a mask ", sequences, " ", ShapeText(s));
      t.cases.push_back({"lstm" + masked, [=](Example& e) {
                           const Value x = e.Rows({s[0], s[1]});
                           const Value w =
                               e.Weights({s[1] + units + 1, 4 * units});
                           return Lstm(x, w, sequences, e.Ids({s[0]}, 0, 1));
                         }});
      t.cases.push_back({"gru" + masked, [=](Example& e) {
                           const Value x = e.Rows({s[0], s[1]});
                           const Value w = e.Weights({s[1], 3 * units});
                           const Value r = e.Weights({units, 3 * units});
                           const Value b = e.Weights({2, 3 * units});
                           return Gru(x, w, r, b, sequences,
                                      e.Ids({s[0]}, 0, 1));
                         }});
    }
  }
}

void AddTrainingCases(CaseTable& t) {
  for (const double rate : {0.0, 0.3}) {
    t.Add(absl::StrCat("dropout ", rate), "r", {{3, 7}},
          [=](Values x) { return Dropout(Tanh(x[0]), rate, "name"); });
  }
  t.Add("uniform", "r", {{3, 7}},
        [](Values x) { return x[0] * Uniform(x[0].graph(), {3, 7}, "name"); });
  t.Add("lane_total", "r", {{2, 9}}, [](Values x) { return LaneTotal(x[0]); });
  for (const int axes : {0, 1, 2}) {
    t.Add(absl::StrCat("lane_sum of ", axes), "r", {{2, 3}},
          [=](Values x) { return SumOverBatch(x[0], axes); });
    t.Add(absl::StrCat("rows that read a lane_sum of ", axes), "r", {{2, 3}},
          [=](Values x) { return x[0] * Sin(SumOverBatch(x[0], axes)); });
  }
  for (const Shape& shape : {Shape{3}, Shape{2, 4, 3}}) {
    t.Add("batch normalization", "rww", {shape, {3}, {3}}, [](Values x) {
      return BatchNormalize(x[0], x[1], x[2], 0.01F).output;
    });
    t.Add("masked batch normalization", "rwwr",
          {shape, {3}, {3}, {shape.begin(), shape.end() - 1}}, [](Values x) {
            return BatchNormalize(x[0], x[1], x[2], 0.01F, Less(x[3], 0.5))
                .output;
          });
  }
  t.Add("weight_gradient", "rr", {{2, 3}, {2, 4}},
        [](Values x) { return WeightGradient(x[0], x[1]); });
}

// Some rows have no tokens, and some a length above their number of steps.
void AddTokenCases(CaseTable& t) {
  const auto add = [&](const std::string& name, const Shape& shape,
                       const std::function<Value(Example&, Value)>& build) {
    t.cases.push_back({name, [=](Example& e) {
                         const Value x = e.Rows(shape);
                         const Value lengths = e.Ids({1}, 0, shape[0] + 1);
                         return UnpackTokens(build(e, PackTokens(x, lengths)));
                       }});
  };
  add("pack_tokens", {4, 2, 3}, [](Example&, Value x) { return x; });
  add("a layer on tokens", {5, 6}, [](Example& e, Value x) {
    const Value y = MatMul(x, e.Weights({6, 6}));
    return Normalize(x + Dropout(Tanh(y + e.Weights({6})), 0.25, "name"), 0.1F);
  });
  for (const double dropout : {0.0, 0.25}) {
    for (const int64_t steps : {3, 21}) {
      add(absl::StrCat("self_attention of ", steps, ", dropping ", dropout),
          {steps, 30}, [=](Example&, Value x) {
            return SelfAttention(x, 2, 0.7F, dropout, "name");
          });
    }
  }
  t.cases.push_back({"gather for tokens", [](Example& e) {
                       const Value ids = e.Ids({5}, 0, 3);
                       const Value packed = PackTokens(ids, e.Ids({1}, 0, 5));
                       return UnpackTokens(Gather(e.Weights({4, 3}), packed));
                     }});
}

}  // namespace

std::vector<OpCase> OpCases() {
  CaseTable table;
  AddElementwiseCases(table);
  AddLayoutCases(table);
  AddReductionCases(table);
  AddProductCases(table);
  AddWindowCases(table);
  AddRecurrentCases(table);
  AddTrainingCases(table);
  AddTokenCases(table);
  return table.cases;
}

WindowGeometry WindowsOver(Extent input, Extent window, Extent stride,
                           Extent padding, Extent padding_after,
                           Extent dilation) {
  WindowGeometry g = {input, {}, window, stride, padding, dilation};
  for (const auto side : {&Extent::height, &Extent::width}) {
    const int padded = padding.*side + input.*side + padding_after.*side;
    g.output.*side = (padded - g.span().*side) / stride.*side + 1;
  }
  return g;
}

}  // namespace lockstep::graph::test
