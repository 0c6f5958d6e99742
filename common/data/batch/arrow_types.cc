#include "common/data/batch/arrow_types.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "arrow/array.h"
#include "arrow/extension/fixed_shape_tensor.h"
#include "arrow/util/key_value_metadata.h"
#include "common/data/arrays/array_column.h"
#include "glog/logging.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

using arrow::Type;

int64_t TicksPerSecond(const arrow::DataType& type) {
  constexpr int64_t kTicks[] = {1, 1'000, 1'000'000, 1'000'000'000};
  if (type.id() == Type::DATE64) return 1'000;
  return kTicks[type.id() == Type::TIMESTAMP
                    ? static_cast<const arrow::TimestampType&>(type).unit()
                    : static_cast<const arrow::TimeType&>(type).unit()];
}

Timestamp FromTicks(int64_t ticks, int64_t per_second) {
  Timestamp timestamp = Timestamp::FromUnixSeconds(
      ticks / per_second - (ticks % per_second < 0 ? 1 : 0));
  timestamp.fraction =
      static_cast<double>((ticks % per_second + per_second) % per_second) /
      per_second;
  return timestamp;
}

// Arrow leaves an extension type that it does not know in the metadata of its
// field. Returns its settings if its name starts with `name`, and otherwise
// null.
nlohmann::json ExtensionSettings(const arrow::Field& field,
                                 std::string_view name) {
  const auto& metadata = field.metadata();
  if (!metadata ||
      !metadata->Get("ARROW:extension:name").ValueOr("").starts_with(name))
    return nullptr;
  return nlohmann::json::parse(
      metadata->Get("ARROW:extension:metadata").ValueOr(""), nullptr,
      /*allow_exceptions=*/false);
}

}  // namespace

bool IsStoredFile(const arrow::DataType& type) {
  return type.id() == Type::STRUCT && type.num_fields() == 2 &&
         type.field(0)->name() == "bytes" && type.field(1)->name() == "path";
}

ColumnType TypeOfArrow(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::DICTIONARY) {
    return TypeOfArrow(
        *static_cast<const arrow::DictionaryType&>(type).value_type());
  }
  if (id == Type::EXTENSION) {
    return TypeOfArrow(
        *static_cast<const arrow::ExtensionType&>(type).storage_type());
  }
  if (arrow::is_numeric(id) || arrow::is_decimal(id))
    return ColumnType::kNumber;
  if (arrow::is_temporal(id)) return ColumnType::kTimestamp;
  if (IsArrayType(type)) return ColumnType::kArray;
  if (IsStoredFile(type)) return TypeOfArrow(*type.field(0)->type());
  return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) ||
                 id == Type::FIXED_SIZE_BINARY || id == Type::BOOL ||
                 id == Type::NA
             ? ColumnType::kText
             : ColumnType::kOther;
}

ColumnType TypeOfArrow(const arrow::Field& field) {
  return Periods::Of(field) ? ColumnType::kTimestamp
                            : TypeOfArrow(*field.type());
}

Timestamp TimestampAt(const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return {};
  const Type::type id = column.type_id();
  const int64_t stored = id == Type::DATE32 || id == Type::TIME32
                             ? column.data()->GetValues<int32_t>(1)[row]
                             : column.data()->GetValues<int64_t>(1)[row];
  if (id == Type::DATE32) return {stored, 0};
  Timestamp timestamp = FromTicks(stored, TicksPerSecond(*column.type()));
  if (arrow::is_time(id)) timestamp.day.reset();
  return timestamp;
}

std::optional<Periods> Periods::Of(const arrow::Field& field) {
  nlohmann::json settings = ExtensionSettings(field, "pandas.period");
  if (field.type()->id() != Type::INT64 || !settings.is_object() ||
      !settings["freq"].is_string())
    return std::nullopt;
  // A frequency looks like 2W-SUN. The multiple does not matter, because that
  // still counts single weeks that end on Sundays.
  std::string frequency = settings["freq"];
  frequency.erase(0, frequency.find_first_not_of("0123456789"));
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(frequency, '-');
  const auto [unit, end] = parts;
  const auto index_in = [&](std::string_view names) -> int64_t {
    return end.empty() ? 0 : names.find(end) / 4;
  };
  const int64_t months_early =
      index_in("DEC NOV OCT SEP AUG JUL JUN MAY APR MAR FEB JAN");
  if (unit == "Y" || unit == "A") return Periods(kMonths, 12, -months_early);
  if (unit == "Q") return Periods(kMonths, 3, -months_early);
  if (unit == "M") return Periods(kMonths, 1);
  if (unit == "W") {
    return Periods(
        kSeconds, 7 * kSecondsPerDay,
        (index_in("SUN MON TUE WED THU FRI SAT") % 7 - 10) * kSecondsPerDay);
  }
  if (unit == "B") return Periods(kBusinessDays, 1);
  if (unit == "D") return Periods(kSeconds, kSecondsPerDay);
  if (unit == "h" || unit == "H") return Periods(kSeconds, 3600);
  if (unit == "min" || unit == "T") return Periods(kSeconds, 60);
  if (unit == "s" || unit == "S") return Periods(kSeconds, 1);
  if (unit == "ms" || unit == "L") return Periods(kTicks, 1'000);
  if (unit == "us" || unit == "U") return Periods(kTicks, 1'000'000);
  if (unit == "ns" || unit == "N") return Periods(kTicks, 1'000'000'000);
  return std::nullopt;
}

Timestamp Periods::StartOf(int64_t number) const {
  // The bound is far past any real date, and keeps the product from
  // overflowing.
  constexpr int64_t kMaxNumber = int64_t{1} << 40;
  const auto units = [&] {
    return std::clamp(number, -kMaxNumber, kMaxNumber) * size_ + first_;
  };
  switch (unit_) {
    case kTicks:
      return FromTicks(number, size_);
    case kSeconds:
      return Timestamp::FromUnixSeconds(units());
    case kMonths:
      return {absl::CivilDay(absl::CivilMonth() + units()) - absl::CivilDay(),
              0};
    case kBusinessDays: {
      // 1970 began on a Thursday, three business days after a Monday.
      const int64_t since_monday = units() + 3;
      const int64_t weekday = (since_monday % 5 + 5) % 5;
      return {(since_monday - weekday) / 5 * 7 + weekday - 3, 0};
    }
  }
  LOG(FATAL) << "unknown unit " << unit_;
}

std::optional<TensorLayout> TensorLayoutOf(const arrow::Field& field) {
  if (const auto* tensor =
          dynamic_cast<const arrow::extension::FixedShapeTensorType*>(
              field.type().get()))
    return TensorLayout{tensor->shape(), tensor->permutation()};
  const nlohmann::json shape =
      ExtensionSettings(field, "ray.data.arrow_tensor");
  if (!shape.is_array() || shape.empty() ||
      !std::ranges::all_of(shape, &nlohmann::json::is_number_unsigned))
    return std::nullopt;
  return TensorLayout{shape.get<Shape>()};
}

}  // namespace lockstep
