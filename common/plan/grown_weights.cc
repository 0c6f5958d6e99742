#include "common/plan/grown_weights.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/network_ports.h"
#include "common/data/features/row_layout.h"
#include "common/model/architecture.h"
#include "common/plan/matched_tensors.h"

namespace lockstep {
namespace {

constexpr int64_t kUnknownWord = 1;

// For each place on an axis of the grown model, the old model's place whose
// weights it starts with.
using AxisSources = std::vector<int64_t>;

// The rows [first, first + count) of a grown table. They start as the old rows
// from `old_first` on, and any beyond `old_count` copy the part's row `filler`.
struct TablePart {
  int64_t old_first = 0;
  int64_t old_count = 0;
  int64_t first = 0;
  int64_t count = 0;
  int64_t filler = 0;
};

AxisSources SameAxis(int64_t size) {
  AxisSources sources(size);
  std::iota(sources.begin(), sources.end(), 0);
  return sources;
}

void AppendShifted(absl::Span<const int64_t> part, int64_t shift,
                   AxisSources& sources) {
  for (const int64_t at : part) sources.push_back(at + shift);
}

// Whether a layer's result has the same size whatever its input's last axis.
bool MixesLastAxis(const v1::Layer& layer) {
  return layer.has_dense() || layer.has_lstm() || layer.has_gru() ||
         layer.has_bidirectional() ||
         (layer.has_conv1d() && layer.conv1d().groups() == 1);
}

bool KeepsZero(const v1::Relu& relu) {
  return relu.threshold() == 0 || relu.negative_slope() == 0;
}

bool KeepsZero(const v1::Activation& activation) {
  return KeepsZero(activation.relu()) && !activation.has_sigmoid() &&
         !activation.has_hard_sigmoid() && !activation.has_softmax() &&
         !activation.has_softplus() && !activation.has_exponential();
}

// Whether Widening can follow the values of that axis through a layer. A new
// input is 0 in the old rows, and must stay so, or their predictions change.
bool PassesLastAxis(const v1::Layer& layer) {
  using Layer = v1::Layer;
  constexpr Layer::KindCase kKinds[] = {Layer::kFlatten,
                                        Layer::kEmbedding,
                                        Layer::kIdentity,
                                        Layer::kDropout,
                                        Layer::kSpatialDropout1D,
                                        Layer::kLeakyRelu,
                                        Layer::kTanh,
                                        Layer::kGelu,
                                        Layer::kSilu,
                                        Layer::kElu,
                                        Layer::kSelu,
                                        Layer::kMaxPooling1D,
                                        Layer::kAveragePooling1D,
                                        Layer::kGlobalMaxPooling1D,
                                        Layer::kGlobalAveragePooling1D};
  return std::ranges::count(kKinds, layer.kind_case()) > 0 ||
         (layer.has_concatenate() && layer.concatenate().axis() == -1) ||
         (layer.has_activation() && KeepsZero(layer.activation())) ||
         (layer.has_relu() && KeepsZero(layer.relu())) ||
         (layer.has_batch_normalization() &&
          layer.batch_normalization().axis() == -1);
}

// Follows the inputs that grew through a job's layers.
class Widening {
 public:
  // `old` is the job's network on the encoding `before`.
  Widening(const Wiring& wiring, const ModelGraph& old,
           const v1::Encoding& before, const v1::Encoding& now)
      : wiring_(wiring),
        before_(before),
        now_(now),
        inputs_(NetworkInputs(now)) {
    for (const LayerSummary& layer : old.layers())
      shapes_[layer.name] = layer.output.shape();
    for (int place = 0; place < std::ssize(wiring.layers); ++place) {
      places_[wiring.layers[place].name] = place;
      last_axes_.push_back(place < wiring.input_count
                               ? OfInput(place)
                               : OfLayer(wiring.layers[place]));
    }
  }

  // The sources for the axis of that tensor which grew, unless it is a table.
  // It is empty if they are not known.
  AxisSources OfTensor(const Parameter& tensor) const {
    const WiredLayer& layer = LayerOf(tensor);
    return layer.inputs.empty() ? AxisSources() : last_axes_[layer.inputs[0]];
  }

  // Where the rows of a table that `had` so many are now.
  std::vector<TablePart> PartsOf(const Parameter& table, int64_t had) const {
    std::vector<TablePart> parts;
    TablePart rest = {.filler = kUnknownWord};
    for (const int feature : IdFeaturesOf(now_, SourceOf(LayerOf(table)))) {
      const TablePart& part = parts.emplace_back(
          before_.features(feature).ids().first(),
          IdSlotCount(before_, feature), now_.features(feature).ids().first(),
          IdSlotCount(now_, feature));
      rest.first = rest.old_first = part.first + part.count;
    }
    // The words of a text, or the rows that input_dim leaves spare.
    rest.count = table.shape[0] - rest.first;
    rest.old_count = std::min(rest.count, had - rest.old_first);
    if (rest.count > 0) parts.push_back(rest);
    return parts;
  }

  // The rows of such a table can move even if it has as many as before.
  bool IsTable(const Parameter& tensor) const {
    return LayerOf(tensor).spec->has_embedding();
  }

 private:
  const WiredLayer& LayerOf(const Parameter& tensor) const {
    return wiring_.layers[places_.at(tensor.LayerName())];
  }

  const Shape& OldShape(int place) const {
    return shapes_.at(wiring_.layers[place].name);
  }

  // This and OfLayer() return nothing if the last axis has not grown.
  AxisSources OfInput(int input) const {
    const std::vector<ColumnEncoding> old = ColumnEncodings(before_);
    AxisSources sources;
    int64_t first = 0;
    for (const ColumnEncoding& column : ColumnEncodingsInRowOrder(now_)) {
      if (column.input != input || column.feature.has_ids()) continue;
      const int64_t had = InputWidth(old.at(column.index));
      const int64_t has = InputWidth(column);
      // New inputs copy the last one, which is for unknown values. A constant
      // column only ever used that one, so then its old inputs copy it too.
      const bool all_last = has > had && old[column.index].feature.constant();
      for (int64_t at = 0; at < has; ++at)
        sources.push_back(first + (all_last ? had - 1 : std::min(at, had - 1)));
      first += had;
    }
    if (std::ssize(sources) == first) sources.clear();
    return sources;
  }

  AxisSources OfLayer(const WiredLayer& layer) const {
    if (!PassesLastAxis(*layer.spec) ||
        std::ranges::all_of(
            layer.inputs, [&](int place) { return last_axes_[place].empty(); }))
      return {};
    const AxisSources& given = last_axes_[layer.inputs[0]];
    AxisSources sources;
    if (layer.spec->has_flatten()) {
      const Shape& shape = OldShape(layer.inputs[0]);
      for (int64_t at = 0; at < ElementCount(shape); at += shape.back())
        AppendShifted(given, at, sources);
    } else if (layer.spec->has_embedding()) {
      // The features that follow a text's words come after each word's vector.
      const int64_t tokens = inputs_.at(SourceOf(layer)).ids.tokens;
      sources = SameAxis(layer.spec->embedding().output_dim());
      AppendShifted(absl::MakeConstSpan(given).subspan(tokens),
                    std::ssize(sources) - tokens, sources);
    } else {
      // Only a concatenation has more than one input.
      int64_t first = 0;
      for (const int place : layer.inputs) {
        const int64_t had = OldShape(place).back();
        AppendShifted(
            last_axes_[place].empty() ? SameAxis(had) : last_axes_[place],
            first, sources);
        first += had;
      }
    }
    return sources;
  }

  int SourceOf(const WiredLayer& embedding) const {
    return wiring_.SourceOf(embedding.inputs[0], /*through_slices=*/false);
  }

  const Wiring& wiring_;
  const v1::Encoding& before_;
  const v1::Encoding& now_;
  const std::vector<NetworkInput> inputs_;
  // These two go by the layer's name.
  std::map<std::string, Shape> shapes_;
  std::map<std::string, int> places_;
  std::vector<AxisSources> last_axes_;  // Of each layer's result.
};

// These two write the `values` of a tensor of the shape `before` to `to`, grown
// to the tensor `now`. They return false if they cannot.
bool GrowTable(const Shape& before, const Parameter& now,
               absl::Span<const float> values, const Widening& widening,
               float* to, Releaser release) {
  const int64_t width = now.shape[1];
  if (before[1] != width) return false;
  for (const TablePart& part : widening.PartsOf(now, before[0])) {
    if (part.old_count < 0 || part.old_count > part.count ||
        part.old_first + part.old_count > before[0] ||
        part.first + part.count > now.shape[0] ||
        (part.old_count < part.count && part.filler >= part.old_count))
      return false;
    float* const rows = to + part.first * width;
    MoveFloats(values.subspan(part.old_first * width, part.old_count * width),
               rows, release);
    for (int64_t row = part.old_count; row < part.count; ++row)
      std::copy_n(rows + part.filler * width, width, rows + row * width);
  }
  return true;
}

bool GrowTensor(const Shape& before, const Parameter& now,
                absl::Span<const float> values, const Widening& widening,
                float* to, Releaser release) {
  if (before.size() != now.shape.size()) return false;
  if (widening.IsTable(now))
    return GrowTable(before, now, values, widening, to, release);
  const size_t axis =
      std::ranges::mismatch(before, now.shape).in1 - before.begin();
  if (axis == before.size()) {
    MoveFloats(values, to, release);
    return true;
  }
  const int64_t had = before[axis];
  const AxisSources sources = widening.OfTensor(now);
  if (std::ssize(sources) != now.shape[axis] ||
      std::ranges::max(sources) >= had ||
      std::ssize(values) / had * now.shape[axis] != ElementCount(now.shape))
    return false;
  // A batch normalization would add these once more for each copy. So only the
  // last keeps them, which is the one for unknown values.
  if (now.name.ends_with("/beta") || now.name.ends_with("/moving_mean")) {
    for (size_t i = 0; i < sources.size(); ++i) {
      const bool is_last =
          i + 1 == sources.size() || sources[i + 1] != sources[i];
      to[i] = is_last ? values[sources[i]] : 0;
    }
    return true;
  }
  const int64_t inner =
      ElementCount(Shape(before.begin() + axis + 1, before.end()));
  for (size_t first = 0; first < values.size(); first += had * inner) {
    for (const int64_t at : sources)
      to = std::copy_n(&values[first + at * inner], inner, to);
  }
  release(BytesOf(values));
  return true;
}

}  // namespace

bool CanWidenInput(const v1::JobSpec& job, const Wiring& wiring, int input,
                   bool constant) {
  const std::vector<WiredLayer>& layers = wiring.layers;
  const auto& shape = job.data().inputs().empty()
                          ? job.data().shape()
                          : job.data().inputs(input).shape();
  if (!shape.empty() || std::ranges::count(job.outputs(), layers[input].name,
                                           &v1::Output::reconstructs) > 0)
    return false;
  std::vector<bool> wider(layers.size());
  wider[input] = true;
  for (int place = wiring.input_count; place < std::ssize(layers); ++place) {
    const WiredLayer& layer = layers[place];
    if (std::ranges::none_of(layer.inputs, [&](int at) { return wider[at]; }))
      continue;
    // Its weights could not grow for only one of their uses.
    if (!layer.spec->has_embedding() &&
        std::ranges::count(layers, layer.weights_of, &WiredLayer::weights_of) >
            1)
      return false;
    // The rows of such a column move to another input, without its offsets.
    if (constant && layer.spec->has_batch_normalization()) return false;
    wider[place] = PassesLastAxis(*layer.spec);
    if (!wider[place] && !MixesLastAxis(*layer.spec)) return false;
  }
  return std::ranges::none_of(wiring.outputs,
                              [&](int at) { return wider[at]; });
}

absl::StatusOr<FloatPages> GrownWeights(const Model& model,
                                        const v1::JobSpec& job,
                                        const v1::Encoding& encoding,
                                        Releaser release) {
  const v1::Encoding& inherited = model.info.encoding();
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  ABSL_ASSIGN_OR_RETURN(const Architecture old,
                        BuildArchitecture(job, inherited));
  ABSL_ASSIGN_OR_RETURN(const Architecture grown,
                        BuildArchitecture(job, encoding));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Parameter> before,
                        MatchedTensors(model, job, old.model));
  const auto& now = grown.model.parameters();
  bool fits =
      old.model.parameters().size() == now.size() &&
      ColumnEncodings(inherited).size() == ColumnEncodings(encoding).size();
  FloatPages weights(grown.model.weight_count());
  if (fits) {
    const Widening widening(wiring, old.model, inherited, encoding);
    // Counts of candidates start again, as new data has others that are common.
    for (size_t i = 0; fits && i < before.size(); ++i) {
      const absl::Span<const float> values = model.weights.span().subspan(
          before[i].offset, ElementCount(before[i].shape));
      fits = GrowTensor(before[i].shape, now[i], values, widening,
                        weights.data() + now[i].offset, release);
    }
  }
  if (fits) return weights;
  return BadInput(
      "init_from: its weights do not fit the job's layers on this data; remove "
      "init_from, or raise data.min_category_rows");
}

}  // namespace lockstep
