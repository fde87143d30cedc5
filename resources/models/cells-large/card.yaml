format: 1
name: cells-large
task: cells
classes:
- lymphocyte
- tumor
- stromal
mpp: 0.5
max_mpp: 1.1
halo_px: 32
architecture:
  kind: pyramid
  encoder: resnet18
  stages: 3
  width: 64
  stride: 2
  output: logits
mean: 128.0
std: 64.0
til_scale_per_mm2: 1900.0
licence: Apache-2.0 and BSD-3-Clause
commercial_use: true
limits: Learned from breast and colon H&E. In the colon images `lymphocyte` is any inflammatory cell, of which it
  misses a third or more, and `tumor` includes healthy glands. It overcounts where lymphocytes are few. Its accuracy
  on frozen sections and on real scans coarser than 0.6 µm/px was not measured.
threshold: 0.4
class_offsets:
  lymphocyte: -0.8
precision: int8
data:
- name: brca-m2c
  credit: Abousamra et al. 2021
  licence: BSD-3-Clause
- name: consep
  credit: Graham et al. 2019
  licence: Apache-2.0
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_test_of: []
measured:
  brca-m2c:
    f1_any: 0.871
    f1_lymphocyte: 0.69
    froc: 0.494
    count_ratio_lymphocyte: 1.28
    recall_lymphocyte: 0.786
    f1_tumor: 0.835
    f1_stromal: 0.577
    tumor_called_lymphocyte: 0.032
  consep:
    f1_any: 0.744
    f1_lymphocyte: 0.696
    froc: 0.441
    count_ratio_lymphocyte: 0.681
    recall_lymphocyte: 0.585
    f1_tumor: 0.699
    f1_stromal: 0.606
    tumor_called_lymphocyte: 0.009
