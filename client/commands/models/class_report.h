// The part of `evaluate`'s report that is about one output's classes:
// precision, recall and F1 for each, and the confusion matrix.
#pragma once

#include "client/display/output.h"
#include "common/predict/evaluator.h"

namespace lockstep::client {

// Both do nothing if the evaluation has no confusion matrix.
void PrintClasses(const ModelOutput& output,
                  const OutputEvaluation& evaluation);
void AddClassesJson(const ModelOutput& output,
                    const OutputEvaluation& evaluation, Json& object);

}  // namespace lockstep::client
