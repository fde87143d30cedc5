format: 1
name: cells
task: cells
classes:
- lymphocyte
- tumor
- stromal
mpp: 0.5
max_mpp: 1.1
halo_px: 32
architecture:
  encoder: resnet18
  stages: 3
  width: 64
  stride: 2
mean: 128.0
std: 64.0
licence: Apache-2.0 and BSD-3-Clause
commercial_use: true
limits: Learned from breast and colon H&E. In the colon images `lymphocyte` is any inflammatory cell and `tumor`
  includes healthy glands. It overcounts where lymphocytes are few. Its accuracy on frozen sections and on real
  scans coarser than 0.6 µm/px was not measured.
threshold: 0.3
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
measured:
  brca-m2c:
    f1_any: 0.869
    f1_lymphocyte: 0.648
    froc: 0.438
    count_ratio_lymphocyte: 1.568
    f1_tumor: 0.828
    f1_stromal: 0.586
  consep:
    f1_any: 0.742
    f1_lymphocyte: 0.719
    froc: 0.45
    count_ratio_lymphocyte: 0.833
    f1_tumor: 0.69
    f1_stromal: 0.594
