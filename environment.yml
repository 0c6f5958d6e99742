# Everything that building lockstep needs. tools/environments holds the rest.
name: lockstep
channels: [conda-forge]
dependencies:
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  - libgrpc=1.82.1
  - libprotobuf=7.35.1
  - libabseil=20260526.0
  - eigen=5.0.1
  - rocksdb=11.8.1
  - glog=0.7.1
  - gtest=1.17.0
  - gmock=1.17.0
  - libarrow=25.0.0
  - libparquet=25.0.0
  - libhwy=1.4.0
  - yaml-cpp=0.8.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - xxhash=0.8.3
  - icu=78.3
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - libzip=1.12.1
