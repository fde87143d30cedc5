format: 1
name: cells-fast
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
  encoder: slim
  stages: 3
  width: 64
  stride: 2
  output: logits
mean: 128.0
std: 64.0
til_scale_per_mm2: 2400.0
licence: Apache-2.0, BSD-3-Clause and CC BY 4.0
commercial_use: true
limits: A small network that learned from a larger one, on breast and colon H&E. It tells lymphocytes from other
  nuclei less well than `cells`. Its accuracy on frozen sections and on real scans coarser than 0.6 µm/px was not
  measured.
threshold: 0.325
class_offsets:
  lymphocyte: -0.6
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
- name: kather2016
  credit: Kather et al. 2016
  licence: CC BY
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_test_of: []
measured:
  brca-m2c:
    f1_any: 0.866
    f1_lymphocyte: 0.629
    froc: 0.452
    count_ratio_lymphocyte: 1.191
    recall_lymphocyte: 0.689
    f1_tumor: 0.816
    f1_stromal: 0.562
    tumor_called_lymphocyte: 0.036
  consep:
    f1_any: 0.725
    f1_lymphocyte: 0.659
    froc: 0.394
    count_ratio_lymphocyte: 0.64
    recall_lymphocyte: 0.54
    f1_tumor: 0.661
    f1_stromal: 0.567
    tumor_called_lymphocyte: 0.01
