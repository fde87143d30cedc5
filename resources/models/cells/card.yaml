format: 1
name: cells
task: cells
classes:
- lymphocyte
- tumor
- stromal
mpp: 0.5
max_mpp: 1.4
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
stain_density: 1.5
til_scale_per_mm2: 4700.0
licence: CC BY-NC-SA 4.0, for research only
commercial_use: false
limits: '`lymphocyte` is any mononuclear inflammatory cell; some of those that it learned from were model-labelled.
  It takes small, dark tumour and gland nuclei for lymphocytes, most of all on coarse scans. `tumor` includes some
  healthy glands. It has seen no frozen section.'
threshold: 0.25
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
- name: monusac
  credit: Verma et al. 2021
  licence: CC BY-NC-SA 4.0
- name: ocelot-cells
  credit: Lunit 2023
  licence: CC BY-NC 4.0
- name: ocelot
  credit: Lunit 2023
  licence: CC BY-NC 4.0
- name: kather2016
  credit: Kather et al. 2016
  licence: CC BY
- name: ebhi
  credit: EBHI-Seg 2022
  licence: CC BY 4.0
- name: breakhis-benign
  credit: Spanhol et al. 2016
  licence: non-commercial research
- name: panda
  credit: Bulten et al. 2022, tiles by M. Damian
  licence: CC BY-NC-SA 4.0
- name: bcss
  credit: Amgad et al. 2019
  licence: CC0
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_test_of: []
measured:
  brca-m2c:
    f1_any: 0.862
    f1_lymphocyte: 0.624
    froc: 0.485
    count_ratio_lymphocyte: 1.486
    recall_lymphocyte: 0.776
    f1_tumor: 0.816
    f1_stromal: 0.52
    tumor_called_lymphocyte: 0.022
  consep:
    f1_any: 0.756
    f1_lymphocyte: 0.689
    froc: 0.42
    count_ratio_lymphocyte: 0.748
    recall_lymphocyte: 0.602
    f1_tumor: 0.692
    f1_stromal: 0.596
    tumor_called_lymphocyte: 0.005
  monusac:
    f1_any: 0.785
    f1_lymphocyte: 0.781
    froc: 0.457
    count_ratio_lymphocyte: 1.35
    recall_lymphocyte: 0.918
  ocelot-cells:
    f1_any: 0.845
    f1_tumor: 0.761
    tumor_called_lymphocyte: 0.041
