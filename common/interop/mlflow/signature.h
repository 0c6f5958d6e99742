// Works out what a model takes and gives as an MLflow model: the columns of its
// signature, and its parameters. docs/mlflow.md describes them for users.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/predict/prediction_columns.h"
#include "proto/model.pb.h"

namespace lockstep {

struct MlflowInput {
  // What one cell holds. MLflow's types cannot say so, and the loader must
  // know.
  enum Cell { kValue, kArray, kBag, kImage };

  std::string name;
  // MLflow refuses int64 for "double", categories for "string" and a time zone
  // for "datetime". So it is "any", and lockstep checks the cells, unless the
  // ids are such as 007, which only "string" keeps whole in a CSV request.
  std::string type = "any";
  // A name with a dot may be a struct's field, so either can be absent.
  bool required = true;
  Cell cell = kValue;
};

struct MlflowOutput {
  std::string name;
  // One of float, double, long, boolean and string, or span for a TextSpan.
  std::string type;
  // If above 0, each cell is a list of this many.
  int width = 0;
  // Whether each cell is a list of any length.
  bool is_list = false;
};

struct MlflowParam {
  std::string name;
  bool default_value = false;
};

struct MlflowSignature {
  std::vector<MlflowInput> inputs;
  // The columns that may hold the inputs whose names have dots.
  std::vector<std::string> structs;
  // Those that the parameters' defaults give.
  std::vector<MlflowOutput> outputs;
  std::vector<MlflowParam> params;
};

// Of the options, `name` and `probabilities` count. Returns InvalidArgument if
// they do not suit the model, or if a name is not UTF-8.
absl::StatusOr<MlflowSignature> MlflowSignatureOf(
    const v1::ModelInfo& info, const PredictionColumnOptions& options);

}  // namespace lockstep
