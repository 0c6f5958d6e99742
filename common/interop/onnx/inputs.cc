// What RowEncoder does, as ONNX operators.
#include <algorithm>
#include <climits>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/id_floats.h"
#include "common/base/messages.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/cells/categories.h"
#include "common/data/cells/cell.h"
#include "common/data/cells/date_parser.h"
#include "common/data/cells/time_zone.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/id_vocabulary.h"
#include "common/data/pixels/packed_image.h"
#include "common/data/spec/texts.h"
#include "common/interop/onnx/parts.h"
#include "glog/logging.h"
#include "unicode/locid.h"
#include "unicode/unistr.h"

namespace lockstep::client {
namespace {

// The spellings that a program may give a category. The caller keeps only those
// that lockstep itself would take for it.
std::vector<std::string> Spellings(const std::string& value) {
  const std::string key(CategoryKey(value));
  std::vector<std::string> all = {key, key + ".0", value + ".",
                                  SpellingKey(value)};
  for (const std::string& own : {value, SpellingKey(value)}) {
    const auto text = icu::UnicodeString::fromUTF8(own);
    const icu::Locale& root = icu::Locale::getRoot();
    icu::UnicodeString(text).toUpper(root).toUTF8String(all.emplace_back());
    icu::UnicodeString(text)
        .toTitle(nullptr, root)
        .toUTF8String(all.emplace_back());
  }
  all.insert(all.end(), {"1", "1.0", "true", "True", "TRUE", "0", "0.0",
                         "false", "False", "FALSE"});
  all.push_back(value);
  return all;
}

// Each part is [rows, values] or, with a window, [rows, length, values].
class Features {
 public:
  Features(const Model& model, OnnxGraph& graph)
      : graph_(graph),
        encoding_(model.info.encoding()),
        missing_codes_(CellSyntax::Of(model.info.job().data().csv(), false)
                           .missing_numbers),
        version_(model.info.encoding().version()),
        carry_forward_(model.info.encoding().window().carry_forward()) {
    if (model.info.encoding().has_window())
      steps_ = {model.info.encoding().window().length()};
  }

  // The switch has no default, so that the compiler names a kind that it lacks.
  void Add(int index) {
    const v1::Feature& feature = encoding_.features(index);
    switch (feature.kind_case()) {
      case v1::Feature::kNumber:
      case v1::Feature::KIND_NOT_SET:
        return AddNumber(feature);
      case v1::Feature::kVector:
        EndNumbers();
        return AddArray(feature);
      case v1::Feature::kCategories:
        EndNumbers();
        return AddCategories(feature);
      case v1::Feature::kCalendar:
        EndNumbers();
        return AddCalendar(feature);
      case v1::Feature::kIds:
        return AddIds(index);
      case v1::Feature::kImage:
        return AddImage(feature);
    }
    LOG(FATAL) << "cannot export the Feature's case " << feature.kind_case();
  }

  // The parts since the last call.
  std::vector<OnnxValue> Take() {
    EndNumbers();
    return std::exchange(parts_, {});
  }

 private:
  OnnxValue Input(const v1::Feature& feature, OnnxGraph::Type type,
                  const std::string& meaning, const Shape& cell = {}) {
    Shape row = steps_;
    row.insert(row.end(), cell.begin(), cell.end());
    // A column that feeds several inputs in one form is given once.
    OnnxValue& port = ports_[{feature.column(), type, row}];
    if (port.empty())
      port = graph_.Input({feature.column(), type, row, meaning});
    return port;
  }

  // Neighbouring numbers are scaled as one array, which keeps the graph small.
  void AddNumber(const v1::Feature& feature) {
    const v1::Scaling& number = feature.number();
    std::vector<double> origin;
    if (number.has_origin()) origin = {number.origin()};
    numbers_.push_back(graph_.Unsqueeze(
        Numbers(feature, origin, "a number; NaN is a gap"), -1));
    scaling_.add_mean(number.mean());
    scaling_.add_offset(number.offset());
    scaling_.add_scale(feature.constant() ? INFINITY : number.scale());
  }

  // An input as float32, counted from any origins, with NaN where it is
  // missing.
  OnnxValue Numbers(const v1::Feature& feature,
                    absl::Span<const double> origins,
                    const std::string& meaning, const Shape& cell = {}) {
    const OnnxValue x =
        Input(feature, origins.empty() ? OnnxGraph::kFloat : OnnxGraph::kDouble,
              meaning, cell);
    const OnnxValue rounded =
        origins.empty() ? x : graph_.Cast(x, OnnxGraph::kFloat);
    OnnxValue numbers =
        origins.empty()
            ? x
            : graph_.Cast(graph_.Op("Sub", {x, graph_.Doubles(origins)}),
                          OnnxGraph::kFloat);
    for (const float marker : missing_codes_) {
      numbers = graph_.Op("Where",
                          {graph_.Op("Equal", {rounded, graph_.Float(marker)}),
                           graph_.Float(NAN), numbers});
    }
    return numbers;
  }

  // Fills a window's missing values from the value before, or else from its
  // first. Each pass reaches twice as far.
  OnnxValue Carried(OnnxValue x) {
    const int64_t length = steps_[0];
    for (const int64_t direction : {-1, 1}) {
      for (int64_t reach = 1; reach < length; reach *= 2) {
        Shape from(length);
        for (int64_t i = 0; i < length; ++i)
          from[i] = std::clamp<int64_t>(i + direction * reach, 0, length - 1);
        const OnnxValue other = graph_.Op("Gather", {x, graph_.Integers(from)},
                                          {{"axis", int64_t{1}}});
        x = graph_.Op("Where", {graph_.Op("IsNaN", {x}), other, x});
      }
    }
    return x;
  }

  void EndNumbers() {
    if (numbers_.empty()) return;
    parts_.push_back(Scaled(graph_.Concat(numbers_), scaling_));
    numbers_.clear();
    scaling_.Clear();
  }

  void AddArray(const v1::Feature& feature) {
    const Shape shape(feature.vector().shape().begin(),
                      feature.vector().shape().end());
    const OnnxValue x = Numbers(feature, feature.vector().origin(),
                                "an array; NaN is a gap", shape);
    parts_.push_back(graph_.Reshape(Scaled(x, feature.vector()),
                                    {ElementCount(shape)}, 1 + steps_.size()));
  }

  // ONNX's Resize would not give the same pixels, so the caller resizes.
  void AddImage(const v1::Feature& feature) {
    const Shape shape = ImageShape(feature.image());
    const OnnxValue x =
        Input(feature, OnnxGraph::kFloat,
              "pixels from 0 to 255, resized and cropped", shape);
    parts_.push_back(graph_.Reshape(graph_.Op("Div", {x, graph_.Float(255)}),
                                    {ElementCount(shape)}));
  }

  OnnxValue Scaled(OnnxValue x, const v1::Vector& scaling) {
    if (carry_forward_) x = Carried(x);
    x = graph_.Op("Where",
                  {graph_.Op("IsNaN", {x}), graph_.Floats(scaling.mean()), x});
    if (std::ranges::count(scaling.offset(), 0.0F) < scaling.offset_size())
      x = graph_.Op("Sub", {x, graph_.Floats(scaling.offset())});
    if (std::ranges::count(scaling.scale(), 1.0F) < scaling.scale_size())
      x = graph_.Op("Div", {x, graph_.Floats(scaling.scale())});
    return x;
  }

  void AddCategories(const v1::Feature& feature) {
    const int64_t count = feature.categories().values_size();
    // An operator's list cannot be empty.
    std::map<std::string, int64_t> slots = {{"", count}};
    const CategoryIndex index(feature.categories(), version_);
    for (int64_t i = 0; i < count && !feature.constant(); ++i) {
      for (const std::string& spelling :
           Spellings(feature.categories().values(i))) {
        if (const std::optional<int> slot = index.Find(spelling))
          slots.emplace(spelling, *slot);
      }
    }
    std::vector<std::string> keys;
    Shape values;
    for (const auto& [key, slot] : slots) {
      keys.push_back(key);
      values.push_back(slot);
    }
    const OnnxValue x = Input(feature, OnnxGraph::kString,
                              "a category; an unknown one is a gap");
    parts_.push_back(OneHot(graph_.Op("LabelEncoder", {x},
                                      {{"keys_strings", keys},
                                       {"values_int64s", values},
                                       {"default_int64", count}}),
                            count + 1));
  }

  void AddIds(int index) {
    const v1::Feature& feature = encoding_.features(index);
    const v1::Ids& ids = feature.ids();
    const int64_t first = ids.first();
    std::vector<std::string> keys = {""};
    Shape slots = {ids.bag() > 0 ? -1 : first};
    int64_t slot = first;
    const IdIndex known(IdVocabulary(encoding_, index).vocabulary());
    for (int64_t number = 1; number <= known.size(); ++number) {
      const std::string id(known.At(number));
      keys.push_back(id);
      slots.push_back(++slot);
      // A program may hold a whole number as a float.
      if (const std::string as_float = id + ".0";
          WithoutZeroFraction(as_float) == id) {
        keys.push_back(as_float);
        slots.push_back(slot);
      }
    }
    const OnnxValue x =
        ids.bag() > 0
            ? Input(feature, OnnxGraph::kString,
                    "ids, with empty strings after the last", {ids.bag()})
            : Input(feature, OnnxGraph::kString,
                    "an id; an unknown one is a gap");
    const OnnxValue found = graph_.Cast(graph_.Op("LabelEncoder", {x},
                                                  {{"keys_strings", keys},
                                                   {"values_int64s", slots},
                                                   {"default_int64", first}}),
                                        OnnxGraph::kFloat);
    if (ids.bag() == 0) return parts_.push_back(graph_.Unsqueeze(found, -1));
    // An empty bag has the one id for gaps.
    std::vector<float> least(ids.bag(), -1);
    least[0] = first;
    parts_.push_back(graph_.Op("Max", {found, graph_.Floats(least)}));
  }

  OnnxValue OneHot(const OnnxValue& index, int64_t width) {
    Shape all(width);
    std::iota(all.begin(), all.end(), 0);
    return graph_.Cast(
        graph_.Op("Equal", {graph_.Unsqueeze(index, -1), graph_.Integers(all)}),
        OnnxGraph::kFloat);
  }

  OnnxValue With(const OnnxValue& x, const std::string& op, int64_t number) {
    return graph_.Op(op, {x, graph_.Integer(number)});
  }

  OnnxValue Standardised(const OnnxValue& whole, float offset, float scale) {
    const OnnxValue x = graph_.Op(
        "Sub", {graph_.Cast(whole, OnnxGraph::kFloat), graph_.Float(offset)});
    return graph_.Unsqueeze(graph_.Op("Div", {x, graph_.Float(scale)}), -1);
  }

  void AddCalendar(const v1::Feature& feature) {
    const v1::Calendar& calendar = feature.calendar();
    const bool as_written =
        calendar.forms() == v1::Calendar::FORMS_LOCAL && !calendar.has_zone();
    const OnnxValue x =
        Input(feature, OnnxGraph::kInt64,
              absl::StrCat("seconds since 1970 ",
                           as_written ? "in local time" : "in UTC",
                           "; the least int64 is a gap"));
    const OnnxValue missing = feature.constant() ? graph_.Op("Equal", {x, x})
                                                 : With(x, "Equal", INT64_MIN);
    OnnxValue time = graph_.Op("Where", {missing, graph_.Integer(0), x});
    if (const auto zone = TimeZone::Find(calendar.zone()))
      time = InLocalTime(time, *zone);
    const OnnxValue second = With(time, "Mod", kSecondsPerDay);
    std::vector<OnnxValue> values;
    if (calendar.has_day()) {
      OnnxValue day =
          With(graph_.Op("Sub", {time, second}), "Div", kSecondsPerDay);
      if (std::isinf(calendar.day().scale()))
        day = With(With(day, "Mul", 0), "Add", calendar.day().offset());
      values = DateValues(day, calendar.day());
    }
    if (calendar.time_of_day()) {
      values.push_back(
          Standardised(second, kSecondOfDay.offset, kSecondOfDay.scale));
      values.push_back(OneHot(With(second, "Div", 3600), 24));
    }
    parts_.push_back(
        graph_.Op("Where", {graph_.Unsqueeze(missing, -1), graph_.Float(0),
                            graph_.Concat(values)}));
  }

  // Adds the zone's offset, with its changes from 1900 to 2100.
  OnnxValue InLocalTime(const OnnxValue& utc, const TimeZone& zone) {
    constexpr int64_t kFirst = -2'208'988'800;
    constexpr int64_t kLast = 4'102'444'800;
    const Shape changes = zone.Changes(kFirst, kLast);
    Shape offsets = {zone.OffsetAt(kFirst)};
    if (changes.empty()) return With(utc, "Add", offsets[0]);
    for (const int64_t change : changes)
      offsets.push_back(zone.OffsetAt(change));
    const OnnxValue passed = graph_.Cast(
        graph_.Op("GreaterOrEqual",
                  {graph_.Unsqueeze(utc, -1), graph_.Integers(changes)}),
        OnnxGraph::kInt64);
    const OnnxValue count =
        graph_.Op("ReduceSum", {passed, graph_.Integers({-1})},
                  {{"keepdims", int64_t{0}}});
    return graph_.Op(
        "Add", {utc, graph_.Op("Gather", {graph_.Integers(offsets), count})});
  }

  // Years that start in March end in their leap day, and repeat after 400.
  std::vector<OnnxValue> DateValues(const OnnxValue& day,
                                    const v1::Scaling& scaling) {
    constexpr int64_t kDaysIn400Years = 146'097;
    constexpr int64_t kDaysBefore1970 = 719'468;
    // Counted in quarter days, all centuries are equally long, as are all
    // years.
    const auto within = [&](const OnnxValue& days, int64_t quarters) {
      return With(With(With(With(days, "Mul", 4), "Add", 3), "Mod", quarters),
                  "Div", 4);
    };
    const OnnxValue of_year = within(
        within(With(day, "Add", kDaysBefore1970), kDaysIn400Years), 1461);
    // From March on, five months have 153 days.
    const OnnxValue fifths = With(With(of_year, "Mul", 5), "Add", 2);
    const OnnxValue of_month =
        With(With(With(fifths, "Mod", 153), "Div", 5), "Add", 1);
    const OnnxValue month =
        With(With(With(fifths, "Div", 153), "Add", 2), "Mod", 12);
    const OnnxValue weekday = With(With(day, "Add", 3), "Mod", 7);
    return {Standardised(day, scaling.offset(), scaling.scale()),
            Standardised(of_month, kDayOfMonth.offset, kDayOfMonth.scale),
            OneHot(month, 12), OneHot(weekday, 7)};
  }

  OnnxGraph& graph_;
  const v1::Encoding& encoding_;
  const std::vector<float> missing_codes_;
  const int version_;
  const bool carry_forward_;
  Shape steps_;
  std::map<std::tuple<std::string, OnnxGraph::Type, Shape>, OnnxValue> ports_;
  std::vector<OnnxValue> parts_;
  std::vector<OnnxValue> numbers_;
  v1::Vector scaling_;
};

}  // namespace

std::string TextPrefix(const v1::Encoding& encoding,
                       const v1::TextEncoding& text) {
  return encoding.more_texts().empty() || encoding.inputs().empty()
             ? ""
             : encoding.inputs(text.input()).name() + "_";
}

absl::StatusOr<OnnxValue> AddInputs(const Model& model, OnnxGraph& graph) {
  const v1::Encoding& encoding = model.info.encoding();
  std::vector<std::vector<OnnxValue>> inputs(
      std::max(encoding.inputs_size(), 1));
  // The columns come first, so that they keep their names.
  Features features(model, graph);
  for (int input = 0, next = 0; input < std::ssize(inputs); ++input) {
    for (; next < encoding.features_size() &&
           encoding.features(next).input() == input;
         ++next) {
      if (encoding.features(next).ids().has_hash_buckets()) {
        return BadInput(
            "cannot export the column %s: it has hash_buckets, and ONNX has no "
            "operator for the hash; train with a vocabulary, or use `lockstep "
            "predict`",
            Quoted(encoding.features(next).column()));
      }
      if (encoding.features(next).has_ids() &&
          encoding.features(next).ids().first() + IdSlotCount(encoding, next) >
              kPlainIds) {
        return BadInput(
            "cannot export the column %s: its table has over %s rows, which "
            "ONNX's floats cannot tell apart; raise min_rows, or use `lockstep "
            "predict`",
            Quoted(encoding.features(next).column()), Grouped(kPlainIds));
      }
      features.Add(next);
    }
    inputs[input] = features.Take();
  }
  std::vector<OnnxValue> vectors;
  if (EncoderOf(encoding)) {
    ABSL_ASSIGN_OR_RETURN(vectors, AddEncoder(model, graph));
  }
  auto vector = vectors.begin();
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    std::vector<OnnxValue>& own = inputs[text->input()];
    if (text->has_encoder()) {
      own.insert(own.begin(), *vector++);
      continue;
    }
    if (text->has_pretrained()) {
      own.insert(own.begin(), AddTokenInputs(encoding, *text, graph));
      continue;
    }
    const OnnxValue ids =
        graph.Input({TextPrefix(encoding, *text) + "input_ids",
                     OnnxGraph::kInt64,
                     {text->length()},
                     "the ids of the text's words"});
    own.insert(own.begin(), graph.Cast(ids, OnnxGraph::kFloat));
  }
  std::vector<OnnxValue> parts;
  for (const std::vector<OnnxValue>& own : inputs)
    parts.insert(parts.end(), own.begin(), own.end());
  return graph.Reshape(graph.Concat(parts), model.graph.input().shape());
}

}  // namespace lockstep::client
