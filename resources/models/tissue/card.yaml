format: 1
name: tissue
task: regions
classes:
- tumor
- stroma
- necrosis
- other
mpp: 1.25
max_mpp: 2.0
halo_px: 64
architecture:
  kind: pyramid
  encoder: resnet18
  stages: 3
  width: 64
  stride: 4
  output: logits
mean: 128.0
std: 64.0
licence: CC BY-NC-SA 4.0, for research only
commercial_use: false
limits: Learned from H&E carcinomas of nine organs, and from benign breast, colon, lung, mouth and prostate. Its
  necrosis, muscle and most healthy glands were model-labelled, and their accuracy was not measured. It can take
  a dense infiltrate for tumour, and small, dark or well-differentiated tumour for stroma. It does not tell in situ
  from invasive carcinoma, and has seen no frozen section.
precision: int8
data:
- name: ocelot
  credit: Lunit 2023
  licence: CC BY-NC 4.0
- name: brca-m2c
  credit: Abousamra et al. 2021
  licence: BSD-3-Clause
- name: bcss
  credit: Amgad et al. 2019
  licence: CC0
- name: ebhi
  credit: EBHI-Seg 2022
  licence: CC BY 4.0
- name: kather2016
  credit: Kather et al. 2016
  licence: CC BY
- name: panda
  credit: Bulten et al. 2022, tiles by M. Damian
  licence: CC BY-NC-SA 4.0
- name: breakhis-benign
  credit: Spanhol et al. 2016
  licence: non-commercial research
- name: lc25000-lung
  credit: Borkowski et al. 2019
  licence: non-commercial research
- name: oral-oscc
  credit: Rahman et al. 2020
  licence: CC BY 4.0
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_test_of: []
measured:
  ocelot:
    dice_tumor: 0.831
  ebhi:
    dice_tumor: 0.865
    dice_other: 0.915
  kather2016:
    adipose_called_tumor: 0.036
    background_called_tumor: 0.0
    complex_stroma_called_tumor: 0.191
    debris_called_tumor: 0.227
    lymphocytes_called_tumor: 0.358
    mucosa_called_tumor: 0.272
    stroma_called_tumor: 0.103
    tumor_called_tumor: 0.948
  panda:
    benign_called_tumor: 0.069
    carcinoma_called_tumor: 0.531
  breakhis-benign:
    benign_called_tumor: 0.007
  lc25000-lung:
    adenocarcinoma_called_tumor: 0.775
    benign_called_tumor: 0.013
    squamous_carcinoma_called_tumor: 0.9
  oral-oscc:
    normal_called_tumor: 0.051
    oscc_called_tumor: 0.266
