#include "common/data/features/network_ports.h"

#include <algorithm>

#include "common/data/columns/id_slots.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/row_layout.h"
#include "common/data/spec/input_specs.h"
#include "common/data/spec/texts.h"
#include "common/data/tokenizers/vocabulary.h"

namespace lockstep {
namespace {

// Whether a label with classes has the shape that its packer writes.
bool HasShapeOfClasses(const v1::Label& label, const v1::Encoding& encoding) {
  if (!HasLists(label)) return label.shape().empty();
  if (label.shape_size() != 1 || encoding.window().horizon() > 1) return false;
  if (label.multiple()) {
    return !label.has_tags_of() &&
           label.shape(0) == label.classes().values_size();
  }
  return std::ranges::any_of(
      TextsOf(encoding), [&](const v1::TextEncoding* text) {
        return text->input() == label.tags_of() && text->tagged() &&
               label.shape(0) == TokenSteps(*text);
      });
}

}  // namespace

int64_t TokenSteps(const v1::TextEncoding& text) {
  return text.has_pretrained() ? text.pretrained().tokenizer().length()
                               : text.length();
}

std::vector<NetworkInput> NetworkInputs(const v1::Encoding& encoding) {
  const std::vector<ColumnEncoding> columns =
      ColumnEncodingsInRowOrder(encoding);
  std::vector<NetworkInput> inputs(std::max(encoding.inputs_size(), 1));
  int64_t first = 0;
  size_t next = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    NetworkInput& input = inputs[i];
    input.name =
        encoding.inputs().empty() ? kOnlyInput : encoding.inputs(i).name();
    input.first = first;
    input.ids = IdLayoutOf(encoding, i);
    const size_t begin = next;
    for (; next < columns.size() && columns[next].input == i; ++next) {
      const v1::TextEncoding& text = columns[next].text;
      first += InputWidth(columns[next]);
      if (text.has_pretrained()) input.text_model = &text.pretrained();
      if (const v1::Image& image = columns[next].feature.image();
          image.has_pretrained())
        input.image_model = &image.pretrained();
      if (text.has_encoder() || text.length() == 0) continue;
      input.ids.tokens = text.length();
      input.ids.vocabulary = kReservedIds + text.vocabulary_size();
    }
    if (input.ids.bag > 0) {
      input.shape = {input.ids.columns, input.ids.bag};
    } else if (next == begin + 1) {
      input.shape = columns[begin].kind.ShapeAlone(columns[begin]);
    }
    if (input.shape.empty()) input.shape = {first - input.first};
    if (encoding.has_window())
      input.shape.insert(input.shape.begin(), encoding.window().length());
  }
  return inputs;
}

std::vector<Target> TargetsOf(const v1::Encoding& encoding) {
  std::vector<Target> targets;
  const int64_t horizon = std::max<int64_t>(encoding.window().horizon(), 1);
  for (const v1::Label* const each : LabelsOf(encoding)) {
    const v1::Label& label = *each;
    if (targets.empty()) {
      targets.emplace_back();
    } else if (label.output() != targets.back().labels[0]->output()) {
      targets.push_back({.first = targets.back().first + targets.back().count});
    }
    targets.back().labels.push_back(&label);
    // The shape of an input has the window in it already.
    targets.back().count +=
        ElementCount({label.shape().begin(), label.shape().end()}) *
        (HasColumn(label) ? horizon : 1);
  }
  return targets;
}

bool HasSoundLabels(const v1::Encoding& encoding) {
  for (const v1::Label* const label : LabelsOf(encoding)) {
    if (std::ranges::any_of(label->shape(),
                            [](int64_t size) { return size < 1; }) ||
        (label->has_classes() ? !HasShapeOfClasses(*label, encoding)
                              : HasLists(*label)))
      return false;
  }
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    if (text->tagged() && (text->columns_size() != 1 || !text->pair().empty() ||
                           text->has_encoder()))
      return false;
  }
  const std::vector<NetworkInput> inputs = NetworkInputs(encoding);
  int output = 0;
  for (const Target& target : TargetsOf(encoding)) {
    const v1::Label& first = *target.labels[0];
    if (first.output() != output++ || target.count > kMaxElements ||
        std::ranges::any_of(target.labels, [&](const v1::Label* label) {
          return label->has_classes() != first.has_classes() ||
                 ((!HasColumn(*label) || HasLists(*label)) &&
                  target.labels.size() > 1);
        }))
      return false;
    if (!first.has_reconstructs()) continue;
    const auto input =
        std::ranges::find(inputs, first.reconstructs(), &NetworkInput::name);
    if (input == inputs.end() || ElementCount(input->shape) != target.count)
      return false;
  }
  return true;
}

}  // namespace lockstep
