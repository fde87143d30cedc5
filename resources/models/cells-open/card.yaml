format: 1
name: cells-open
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
  blocks: 1
  width: 64
  stride: 2
  output: logits
mean: 128.0
std: 64.0
til_scale_per_mm2: 1200.0
licence: Apache-2.0 and BSD-3-Clause
commercial_use: true
limits: Learned from breast and colon H&E. In the colon images `lymphocyte` is any inflammatory cell, of which it
  misses a third or more, and `tumor` includes healthy glands. It overcounts where lymphocytes are few. Its accuracy
  on frozen sections and on real scans coarser than 0.6 µm/px was not measured.
threshold: 0.325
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
- name: bcss
  credit: Amgad et al. 2019
  licence: CC0
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_test_of: []
measured:
  brca-m2c:
    f1_any: 0.872
    f1_lymphocyte: 0.663
    froc: 0.47
    count_ratio_lymphocyte: 1.153
    recall_lymphocyte: 0.714
    f1_tumor: 0.831
    f1_stromal: 0.571
    tumor_called_lymphocyte: 0.031
  consep:
    f1_any: 0.733
    f1_lymphocyte: 0.655
    froc: 0.427
    count_ratio_lymphocyte: 0.583
    recall_lymphocyte: 0.518
    f1_tumor: 0.674
    f1_stromal: 0.591
    tumor_called_lymphocyte: 0.006
