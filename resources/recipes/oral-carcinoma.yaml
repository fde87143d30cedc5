# histosurv train oral-carcinoma --data oral-oscc --out oral-carcinoma
model:
  task: patches
  classes: [normal, oscc]
  has_scale: false
  input_px: 160
  architecture: {encoder: resnet18, stages: 3}
  licence: CC BY 4.0
  limits: >-
    Learned from whole microscope fields of oral mucosa, at two magnifications and of no known scale, so it
    takes no slide. The images name no patients, so its splits may share some, which would flatter its figures.
pretrained: tv_in1k
pretrained_credit: {name: resnet18.tv_in1k, credit: torchvision (ImageNet-1k), licence: BSD-3-Clause}
sources:
  oral-oscc: {credit: Rahman et al. 2020, licence: CC BY 4.0}
frozen: [encoder.conv1, encoder.bn1, encoder.layer1]
steps: 1000
batch: 16
learning_rate: 0.0004
head_factor: 10
checks: 3
stain_jitter: 0.3
scanner_jitter: false
patches: {label_smoothing: 0.05, zoom: 0.2}
