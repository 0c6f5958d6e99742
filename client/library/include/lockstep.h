// Lockstep's C API: loads a model file, and predicts from raw rows in this
// process, with the bits of `lockstep predict`. Rows go in and come out through
// Arrow's C data interface. docs/library.md is its manual.
//
// Any number of threads may call it at once, also on the same model. A model
// that was opened before a fork must not be used or closed in the child.
#ifndef LOCKSTEP_H_
#define LOCKSTEP_H_

// NOLINTBEGIN: this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_API __attribute__((visibility("default")))

// The structures of Arrow's C data and stream interfaces. Arrow's
// specification fixes their layout, and these guards, so that this header goes
// with any other that has them.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema** children;
  struct ArrowSchema* dictionary;
  void (*release)(struct ArrowSchema*);
  void* private_data;
};
struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  struct ArrowArray** children;
  struct ArrowArray* dictionary;
  void (*release)(struct ArrowArray*);
  void* private_data;
};
#endif
#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream*, struct ArrowSchema* out);
  int (*get_next)(struct ArrowArrayStream*, struct ArrowArray* out);
  const char* (*get_last_error)(struct ArrowArrayStream*);
  void (*release)(struct ArrowArrayStream*);
  void* private_data;
};
#endif

// A function that can fail returns one of these. It also takes `message`, which
// may be NULL. On failure, *message says what is wrong. On success it is NULL,
// or it has notes on the data, one on each line. Give it to lockstep_free().
typedef enum LockstepStatus {
  LOCKSTEP_OK = 0,
  LOCKSTEP_FAILED = 1,
  // The model file, the rows or an option is at fault.
  LOCKSTEP_BAD_INPUT = 2
} LockstepStatus;

typedef struct LockstepModel LockstepModel;

// Each is the flag of `lockstep predict` with that name.
enum LockstepFlag {
  LOCKSTEP_PROBABILITIES = 1,
  LOCKSTEP_ENCODED = 2,
  LOCKSTEP_FORECAST = 4
};

// All zeros, or NULL in its place, gives the defaults.
typedef struct LockstepOptions {
  // A sum of LockstepFlags.
  uint32_t flags;
  // The most threads that the call computes on. By default, all the cores.
  int32_t threads;
  // By default, the layer's name or else "prediction".
  const char* prediction_column;
  // If set, the layer whose values take the prediction's place, as with
  // `--layer`. It goes with no flag.
  const char* layer;
} LockstepOptions;

// Reads a model file or a checkpoint from a local path.
LOCKSTEP_API LockstepStatus lockstep_open(const char* path,
                                          LockstepModel** model,
                                          char** message);

// The same for a file's bytes, which are copied. Messages call it `name`.
LOCKSTEP_API LockstepStatus lockstep_open_bytes(const void* bytes, size_t size,
                                                const char* name,
                                                LockstepModel** model,
                                                char** message);

// No call on the model may be under way. NULL is ignored.
LOCKSTEP_API void lockstep_close(LockstepModel* model);

// A JSON object with the model's name, digest, features and shapes. It lasts as
// long as the model.
LOCKSTEP_API const char* lockstep_describe(const LockstepModel* model);

// Predicts from a record batch, which is a struct array. Columns are matched by
// name, and others are ignored. The call releases `schema` and `rows`, whether
// it succeeds or not.
//
// On success, `result` is a record batch with the columns that `lockstep
// predict` adds. Release it, and `result_schema` too. That may be NULL, since
// the same model and options always give the same schema.
LOCKSTEP_API LockstepStatus lockstep_predict(LockstepModel* model,
                                             const LockstepOptions* options,
                                             struct ArrowSchema* schema,
                                             struct ArrowArray* rows,
                                             struct ArrowSchema* result_schema,
                                             struct ArrowArray* result,
                                             char** message);

// The same for all the batches of a stream, which it holds together and then
// releases.
LOCKSTEP_API LockstepStatus lockstep_predict_stream(
    LockstepModel* model, const LockstepOptions* options,
    struct ArrowArrayStream* rows, struct ArrowSchema* result_schema,
    struct ArrowArray* result, char** message);

// The same for `size` bytes of JSON: one row as an object, or a list of them.
LOCKSTEP_API LockstepStatus lockstep_predict_json(
    LockstepModel* model, const LockstepOptions* options, const char* rows,
    size_t size, struct ArrowSchema* result_schema, struct ArrowArray* result,
    char** message);

// Frees a message. NULL is ignored.
LOCKSTEP_API void lockstep_free(char* message);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif  // LOCKSTEP_H_
