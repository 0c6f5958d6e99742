# Fine-tunes a pretrained ResNet on photographs of any size, in a folder for each class:
#   photos/daisy/17.jpg
#   photos/rose/3.png
# docs/pretrained.md and docs/images.md explain the keys.
data:
  train: photos
  label: label # The name of an image's folder.
  image: {size: 128, augment: [flip, crop]}
  validation_split: 0.2
model:
  - pretrained: timm/resnet18.a1_in1k
  - {dense: {units: 3}, learning_rate_factor: 10} # One unit for each class.
loss: cross_entropy
optimizer: {adamw: {learning_rate: 0.0002}}
schedule: [warmup, cosine]
metrics: [accuracy]
batch_size: 32
epochs: 4
