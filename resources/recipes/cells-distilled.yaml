# The data of `cells`, learned by DINOv2 and distilled into a slim network. It needs a GPU.
extends: cells
model:
  halo_px: 48
  architecture: {encoder: slim, blocks: 2}
pretrained: null
frozen: []
steps: 20000
batch: 32
crop_px: 192
learning_rate: 0.003
head_factor: 1
tutor:
  model:
    halo_px: 32
    architecture: {encoder: vit_small_patch14_dinov2, stages: 3, channels: null, blocks: null, width: 128}
  pretrained: lvd142m
  pretrained_credit: {name: DINOv2-small, credit: Oquab et al. 2023, licence: Apache-2.0}
  steps: 3000
  batch: 24
  crop_px: 256
  learning_rate: 0.00008
  head_factor: 20
