# What the three programs share, from the bottom up. cmake/folders.cmake has the rules.

# Small things that every part needs: messages, digests, lanes and random numbers.
lockstep_folder(base LINKS absl::cord NO_PROTOBUF)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(common_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# xxHash insists on inlining, which GCC refuses at -Og.
target_compile_options(common_base PRIVATE -O2)

# The arithmetic, for the CPU and for CUDA.
add_subdirectory(kernels)

# The graph of ops, its gradients, and the passes that make a program of it.
lockstep_folder(graph USES common/kernels HOT NO_PROTOBUF)

# Dense linear algebra outside the step.
lockstep_folder(linalg USES common/base NO_PROTOBUF)
target_link_libraries(common_linalg PRIVATE lockstep_eigen)
target_compile_options(common_linalg PRIVATE -O3)

# A model as a graph: its weights, losses, optimizers and metrics, and a training step.
lockstep_folder(nn USES common/graph common/linalg HOT NO_PROTOBUF)

if(LOCKSTEP_MATHS_ONLY)
  return()
endif()

# Reads, durable writes, locks and private folders on a local disk.
lockstep_folder(files USES common/base NO_PROTOBUF)

# Processes, threads, signals and limits.
lockstep_folder(os
  USES common/base
  LINKS cli11 absl::log_initialize absl::synchronization
  NO_PROTOBUF)
target_compile_definitions(common_os PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
find_library(SYSTEMD_LIBRARY NAMES systemd libsystemd.so.0 REQUIRED)
target_link_libraries(common_os PRIVATE ${SYSTEMD_LIBRARY})

# gRPC channels and servers, with their certificates and tokens.
lockstep_folder(rpc USES common/files common/os LINKS proto_services OpenSSL::Crypto)

# A daemon's web port, with its probes and its metrics.
lockstep_folder(web USES common/rpc LINKS OpenSSL::SSL prometheus-cpp::core NO_PROTOBUF)
# Its CMake package asks for compression libraries that nothing here uses.
find_path(HTTPLIB_FOLDER httplib.h REQUIRED)
target_include_directories(common_web SYSTEM PRIVATE ${HTTPLIB_FOLDER})
target_compile_definitions(common_web PRIVATE CPPHTTPLIB_OPENSSL_SUPPORT)

# What the coordinator and the workers must agree on, without gRPC.
lockstep_folder(protocol USES common/base HOT)

# Users' files to rows of floats. It knows no model.
add_subdirectory(data)

# A YAML file to a JobSpec, and the rules that need no data.
lockstep_folder(job
  USES common/files common/os common/data/paths common/data/spec
  LINKS yaml-cpp::yaml-cpp)

# The networks of pretrained models, as functions that add nodes to a graph.
lockstep_folder(pretrained USES common/nn)

# The layers that a job can name, each as a function that adds nodes to a graph.
lockstep_folder(layers USES common/pretrained REGISTERS)

# A JobSpec to a graph, a loss and an optimizer.
lockstep_folder(model USES common/layers common/data/features common/job)

# The safetensors container, which is all that the coordinator knows of models.
lockstep_folder(tensors USES common/base LINKS nlohmann_json::nlohmann_json)

# Model files and checkpoints.
lockstep_folder(formats USES common/model common/tensors)

# Runs a frozen text model once for each text.
lockstep_folder(encoder USES common/pretrained common/data/features common/tensors)

# Leads the first pass, and turns its results into a run's plan.
lockstep_folder(plan USES common/data/scan common/formats)

# The training loop of one worker.
lockstep_folder(train USES common/data/loader common/formats HOT)

# Runs a trained model on raw rows.
lockstep_folder(predict USES common/formats common/encoder HOT)

# Export to ONNX.
lockstep_folder(interop/onnx USES common/formats common/encoder LINKS ONNX::onnx_proto)

# Pins a version of a Delta table. Its Python script becomes a string literal.
lockstep_folder(interop/delta USES common/data/storage common/data/spec)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS interop/delta/snapshot.py)
file(READ interop/delta/snapshot.py script)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/delta_snapshot_script.inc @ONLY
  CONTENT [[R"embedded(@script@)embedded"]])

# Export to MLflow's folder.
lockstep_folder(interop/mlflow USES common/predict)
target_compile_definitions(common_interop_mlflow PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

# Downloads models of the Hugging Face Hub, and converts models from and to its files.
lockstep_folder(interop/huggingface
  USES common/formats
  LINKS Arrow::arrow_shared CURL::libcurl OpenSSL::Crypto)
