// Prints a model's prediction for each row of some JSON:
//
//   predict houses.safetensors '[{"rooms": 3, "town": "Leeds"}]'
#include <lockstep.h>
#include <stdio.h>
#include <string.h>

// Prints the error or the notes of a call, and returns whether it went well.
static int Check(LockstepStatus status, char** message) {
  if (*message) fprintf(stderr, "%s\n", *message);
  lockstep_free(*message);
  return status == LOCKSTEP_OK;
}

// Arrow calls a column of floats "f", of doubles "g", and of text "u".
static void PrintCell(const char* format, const struct ArrowArray* column,
                      int64_t row) {
  const uint8_t* const present = column->buffers[0];
  const int64_t at = column->offset + row;
  if (present && !(present[at / 8] & (1 << (at % 8)))) {
    puts("");
  } else if (strcmp(format, "f") == 0) {
    printf("%.9g\n", ((const float*)column->buffers[1])[at]);
  } else if (strcmp(format, "g") == 0) {
    printf("%.17g\n", ((const double*)column->buffers[1])[at]);
  } else if (strcmp(format, "u") == 0) {
    const int32_t* const ends = column->buffers[1];
    const char* const text = column->buffers[2];
    printf("%.*s\n", ends[at + 1] - ends[at], text + ends[at]);
  } else {
    printf("(a value of the format %s)\n", format);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: predict MODEL JSON\n");
    return 2;
  }
  char* message = NULL;
  LockstepModel* model = NULL;
  if (!Check(lockstep_open(argv[1], &model, &message), &message)) return 1;

  struct ArrowSchema schema;
  struct ArrowArray result;
  const LockstepStatus status = lockstep_predict_json(
      model, NULL, argv[2], strlen(argv[2]), &schema, &result, &message);
  lockstep_close(model);
  if (!Check(status, &message)) return 1;

  for (int64_t row = 0; row < result.length; ++row)
    PrintCell(schema.children[0]->format, result.children[0], row);
  result.release(&result);
  schema.release(&schema);
  return 0;
}
