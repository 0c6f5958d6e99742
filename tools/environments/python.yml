# Runs the tests of the command line and the Python package, and the benchmark driver.
name: lockstep-python
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
  - numpy=2.5.4
  - pyarrow=25.0.0
  - pytest=9.1.1
  - pytest-timeout=2.4.0
  - pytest-xdist=3.8.0
  - pillow=12.3.0
  - seaweedfs=4.18
  - grpcurl=1.9.3
  - pyspark=4.1.2
  - pandas=3.0.6
  - openjdk=21.0.10
  - pytorch-cpu=2.14.1  # PyPI's wheel would bring 4 GB for CUDA.
  # These wheels bring their own Protobuf, gRPC and Abseil, so Arrow's need not agree with them.
  - pip:
      - safetensors==0.8.0
      - tokenizers==0.23.3
      - grpcio==1.76.0
      - grpcio-tools==1.76.0
      - protobuf==6.33.6
      - pyyaml==6.0.3
      - tqdm==4.70.1
      - keras==3.15.1
      - jax==0.10.2
      - jaxlib==0.10.2
      - polars==1.44.2
      - onnx==1.22.0
      - onnxruntime==1.30.0
      - playwright==1.66.1
      - tensorboard==2.22.0
      - xxhash==4.1.0
      - deltalake==1.7.0
      - gcp-storage-emulator==2026.7.19
      - mlflow==3.19.0
      - ray[data]==2.61.0
      - scikit-learn==1.9.1
      - transformers==5.27.1
