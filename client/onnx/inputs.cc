// What RowEncoder does, as ONNX operators.
#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/onnx/parts.h"
#include "common/data/calendar.h"
#include "common/data/cell.h"
#include "common/data/row_layout.h"

namespace lockstep::client {
namespace {

// Those that a program may well make of a category.
std::vector<std::string> Spellings(const std::string& value) {
  const std::string key(CategoryKey(value));
  if (key == "true") return {value, key, "True", "TRUE"};
  if (key == "false") return {value, key, "False", "FALSE"};
  if (WithoutZeroFraction(key + ".0") == key) return {value, key, key + ".0"};
  return {value};
}

// Each part is [rows, values] or, with a window, [rows, length, values].
class Features {
 public:
  Features(const Model& model, Graph& graph)
      : graph_(graph),
        gaps_(CellSyntax::Of(model.info.job().data().csv(), false)
                  .missing_numbers) {
    if (model.info.encoding().has_window())
      steps_ = {model.info.encoding().window().length()};
  }

  void Add(const v1::Feature& feature) {
    if (!feature.has_vector() && !feature.has_categories() &&
        !feature.has_calendar())
      return AddNumber(feature);
    EndNumbers();
    if (feature.has_vector()) AddArray(feature);
    if (feature.has_categories()) AddCategories(feature);
    if (feature.has_calendar()) AddCalendar(feature);
  }

  std::vector<Value> Finish() {
    EndNumbers();
    return parts_;
  }

 private:
  Value Input(const v1::Feature& feature, Graph::Type type,
              const std::string& meaning, const Shape& cell = {}) {
    Shape row = steps_;
    row.insert(row.end(), cell.begin(), cell.end());
    return graph_.Input({feature.column(), type, row, meaning});
  }

  // Neighbouring numbers are scaled as one array, which keeps the graph small.
  void AddNumber(const v1::Feature& feature) {
    numbers_.push_back(graph_.Unsqueeze(
        Input(feature, Graph::kFloat, "a number; NaN is a gap"), -1));
    scaling_.add_mean(feature.number().mean());
    scaling_.add_offset(feature.number().offset());
    scaling_.add_scale(feature.number().scale());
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
    const Value x =
        Input(feature, Graph::kFloat, "an array; NaN is a gap", shape);
    parts_.push_back(graph_.Reshape(Scaled(x, feature.vector()),
                                    {ElementCount(shape)}, 1 + steps_.size()));
  }

  Value Scaled(Value x, const v1::Vector& scaling) {
    Value gap = graph_.Op("IsNaN", {x});
    for (const float marker : gaps_) {
      gap =
          graph_.Op("Or", {gap, graph_.Op("Equal", {x, graph_.Float(marker)})});
    }
    x = graph_.Op("Where", {gap, graph_.Floats(scaling.mean()), x});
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
    for (int64_t slot = 0; slot < count; ++slot) {
      for (const std::string& spelling :
           Spellings(feature.categories().values(slot)))
        slots.emplace(spelling, slot);
    }
    std::vector<std::string> keys;
    Shape values;
    for (const auto& [key, slot] : slots) {
      keys.push_back(key);
      values.push_back(slot);
    }
    const Value x =
        Input(feature, Graph::kString, "a category; an unknown one is a gap");
    parts_.push_back(OneHot(graph_.Op("LabelEncoder", {x},
                                      {{"keys_strings", keys},
                                       {"values_int64s", values},
                                       {"default_int64", count}}),
                            count + 1));
  }

  Value OneHot(const Value& index, int64_t width) {
    Shape all(width);
    std::iota(all.begin(), all.end(), 0);
    return graph_.Cast(
        graph_.Op("Equal", {graph_.Unsqueeze(index, -1), graph_.Integers(all)}),
        Graph::kFloat);
  }

  Value With(const Value& x, const std::string& op, int64_t number) {
    return graph_.Op(op, {x, graph_.Integer(number)});
  }

  Value Standardised(const Value& whole, float offset, float scale) {
    const Value x = graph_.Op(
        "Sub", {graph_.Cast(whole, Graph::kFloat), graph_.Float(offset)});
    return graph_.Unsqueeze(graph_.Op("Div", {x, graph_.Float(scale)}), -1);
  }

  void AddCalendar(const v1::Feature& feature) {
    const v1::Calendar& calendar = feature.calendar();
    const Value x =
        Input(feature, Graph::kInt64,
              "seconds since 1970 in UTC; the least int64 is a gap");
    const Value gap = With(x, "Equal", INT64_MIN);
    const Value time = graph_.Op("Where", {gap, graph_.Integer(0), x});
    const Value second = With(time, "Mod", kSecondsPerDay);
    std::vector<Value> values;
    if (calendar.has_day()) {
      values = DateValues(
          With(graph_.Op("Sub", {time, second}), "Div", kSecondsPerDay),
          calendar.day());
    }
    if (calendar.time_of_day()) {
      values.push_back(
          Standardised(second, kSecondOfDay.offset, kSecondOfDay.scale));
      values.push_back(OneHot(With(second, "Div", 3600), 24));
    }
    parts_.push_back(graph_.Op(
        "Where",
        {graph_.Unsqueeze(gap, -1), graph_.Float(0), graph_.Concat(values)}));
  }

  // Years that start in March end in their leap day, and repeat after 400.
  std::vector<Value> DateValues(const Value& day, const v1::Scaling& scaling) {
    constexpr int64_t kDaysIn400Years = 146'097;
    constexpr int64_t kDaysBefore1970 = 719'468;
    // Counted in quarter days, all centuries are equally long, as are all
    // years.
    const auto within = [&](const Value& days, int64_t quarters) {
      return With(With(With(With(days, "Mul", 4), "Add", 3), "Mod", quarters),
                  "Div", 4);
    };
    const Value of_year = within(
        within(With(day, "Add", kDaysBefore1970), kDaysIn400Years), 1461);
    // From March on, five months have 153 days.
    const Value fifths = With(With(of_year, "Mul", 5), "Add", 2);
    const Value of_month =
        With(With(With(fifths, "Mod", 153), "Div", 5), "Add", 1);
    const Value month =
        With(With(With(fifths, "Div", 153), "Add", 2), "Mod", 12);
    const Value weekday = With(With(day, "Add", 3), "Mod", 7);
    return {Standardised(day, scaling.offset(), scaling.scale()),
            Standardised(of_month, kDayOfMonth.offset, kDayOfMonth.scale),
            OneHot(month, 12), OneHot(weekday, 7)};
  }

  Graph& graph_;
  const std::vector<float> gaps_;
  Shape steps_;
  std::vector<Value> parts_;
  std::vector<Value> numbers_;
  v1::Vector scaling_;
};

}  // namespace

absl::StatusOr<Value> AddInputs(const Model& model, Graph& graph) {
  const v1::Encoding& encoding = model.info.encoding();
  // The columns come first, so that they keep their names.
  Features features(model, graph);
  for (const v1::Feature& feature : encoding.features()) features.Add(feature);
  std::vector<Value> parts = features.Finish();
  if (encoding.text().has_encoder()) {
    ABSL_ASSIGN_OR_RETURN(Value vector, AddEncoder(model, graph));
    parts.insert(parts.begin(), std::move(vector));
  } else if (encoding.has_text()) {
    const Value ids = graph.Input({"input_ids",
                                   Graph::kInt64,
                                   {encoding.text().length()},
                                   "the ids of the text's words"});
    parts.insert(parts.begin(), graph.Cast(ids, Graph::kFloat));
  }
  return graph.Reshape(graph.Concat(parts), model.architecture.input);
}

}  // namespace lockstep::client
