# From users' files to rows of floats, from the bottom up.

# The kinds of path, where a worker may read, and the readers' limits.
lockstep_folder(paths USES common/base)

# What a job asks of its data, in plain terms.
lockstep_folder(spec USES common/base)

# Requests to S3. No other folder sees the AWS SDK.
lockstep_folder(s3
  USES common/os common/data/paths
  LINKS aws-cpp-sdk-s3 aws-cpp-sdk-core Arrow::arrow_shared)

# Lists, opens, caches and fingerprints files, on a disk, in a store or at the coordinator.
lockstep_folder(storage USES common/files common/data/s3 LINKS absl::int128 nlohmann_json::nlohmann_json)

# The text of one cell as a number, a date, a boolean or a category.
lockstep_folder(cells USES common/base LINKS ICU::uc ICU::i18n HOT)

# Cells that hold a list, a NumPy array or an image.
lockstep_folder(arrays
  USES common/data/paths
  LINKS Arrow::arrow_shared PNG::PNG libjpeg-turbo::turbojpeg libzip::zip
  HOT)

# Decodes, resizes and augments the pixels of an image input.
lockstep_folder(pixels USES common/data/arrays LINKS libjpeg-turbo::jpeg HOT)

# A batch of rows, read the same way whatever format it came in.
lockstep_folder(batch
  USES common/data/cells common/data/arrays
  LINKS nlohmann_json::nlohmann_json
  HOT)

# The interface of a file format's reader, and what the readers share.
lockstep_folder(reader USES common/data/storage common/data/batch HOT)

# The CSV reader.
lockstep_folder(csv USES common/data/reader HOT)

# The Parquet reader.
lockstep_folder(parquet USES common/data/reader LINKS Parquet::parquet_shared)

# The reader of Arrow's IPC files and streams.
lockstep_folder(ipc USES common/data/reader)

# The JSON Lines reader, and JSON in memory.
lockstep_folder(json USES common/data/reader HOT)

# A folder of images as a table, and the files that a column of paths names.
lockstep_folder(images USES common/data/reader common/data/pixels common/data/spec)

# Opens a file with the reader for its format, and writes tables.
lockstep_folder(tables
  USES common/data/csv common/data/parquet common/data/ipc common/data/json common/data/images
  HOT)

# Text to token ids.
lockstep_folder(tokenizers USES common/data/paths LINKS ICU::uc ${SENTENCEPIECE_LIBRARY} HOT)

# Sums and counts that do not depend on the order of the rows.
lockstep_folder(statistics USES common/files common/data/batch HOT)

# The kinds of column: how each is detected, fitted, encoded and described.
lockstep_folder(columns
  USES common/os common/data/spec common/data/tokenizers common/data/statistics common/data/pixels
  LINKS absl::int128
  HOT)

# Whole rows to floats, whatever the kinds of their columns.
lockstep_folder(features USES common/data/tables common/data/columns HOT)

# Reads a data set one piece at a time.
lockstep_folder(pieces USES common/data/features HOT)

# Time series: their keys, their order and their windows.
lockstep_folder(series USES common/data/pieces HOT)

# The tasks of the first pass over the data.
lockstep_folder(scan USES common/data/series HOT)

# Feeds each lane its rows, from memory or streamed from the files.
lockstep_folder(loader USES common/data/series HOT)
