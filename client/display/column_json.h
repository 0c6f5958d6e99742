// A feature's or a label's column in the JSON of `check` and `inspect`.
#pragma once

#include <string_view>

#include "client/display/output.h"
#include "common/data/columns/column_kind.h"

namespace lockstep::client {

// An object with `column`, `kind` and the kind's own fields.
Json ColumnJson(std::string_view column, std::string_view kind,
                const ColumnDescription::Fields& fields);

}  // namespace lockstep::client
