format: 1
name: patch-tissue-open
task: patches
classes:
- tumor
- stroma
- complex_stroma
- lymphocytes
- debris
- mucosa
- adipose
- background
mpp: 0.495
max_mpp: 1.1
has_scale: true
patch_px: 150
input_px: 112
halo_px: 32
architecture:
  kind: classifier
  encoder: resnet18
  stages: 3
  width: 64
  stride: 4
  output: logits
mean:
- 123.675
- 116.28
- 103.53
std:
- 58.395
- 57.12
- 57.375
roles:
  tumor: tumor
  stroma: stroma
  complex_stroma: stroma
  lymphocytes: immune
  debris: necrosis
  mucosa: other
  adipose: other
  background: background
licence: CC BY 4.0
commercial_use: true
limits: 'Learned from colon alone: H&E patches of seven colorectal carcinoma slides from one laboratory. It has
  seen no other organ, no squamous carcinoma and no IHC, so look at its maps before you trust its ratios. In other
  organs it missed from a third to most of the tumour. On three other colon slides it missed a third of the lymphocyte
  patches. Its `debris`, which counts as necrosis, was learned mostly from mucus and blood.'
precision: int8
labels: {}
data:
- name: kather2016
  credit: Kather et al. 2016
  licence: CC BY
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_validation_of:
- kather2016
learned_test_of: []
measured:
  kather2016:
    accuracy: 0.842
    balanced_accuracy: 0.855
    kappa: 0.813
    auc: 0.975
    precision: 0.843
    recall: 0.855
    specificity: 0.977
    f1: 0.845
    recall_tumor: 0.92
    precision_tumor: 0.981
    f1_tumor: 0.949
    specificity_tumor: 0.999
    npv_tumor: 0.994
    auc_tumor: 0.993
    recall_stroma: 0.786
    precision_stroma: 0.631
    f1_stroma: 0.7
    specificity_stroma: 0.927
    npv_stroma: 0.965
    auc_stroma: 0.959
    recall_complex_stroma: 0.573
    precision_complex_stroma: 0.602
    f1_complex_stroma: 0.587
    specificity_complex_stroma: 0.922
    npv_complex_stroma: 0.913
    auc_complex_stroma: 0.877
    recall_lymphocytes: 0.676
    precision_lymphocytes: 0.821
    f1_lymphocytes: 0.741
    specificity_lymphocytes: 0.982
    npv_lymphocytes: 0.962
    auc_lymphocytes: 0.98
    recall_debris: 0.914
    precision_debris: 0.97
    f1_debris: 0.941
    specificity_debris: 0.997
    npv_debris: 0.99
    auc_debris: 0.995
    recall_mucosa: 0.992
    precision_mucosa: 0.981
    f1_mucosa: 0.987
    specificity_mucosa: 0.996
    npv_mucosa: 0.999
    auc_mucosa: 1.0
    recall_adipose: 0.976
    precision_adipose: 0.997
    f1_adipose: 0.987
    specificity_adipose: 0.999
    npv_adipose: 0.993
    auc_adipose: 0.999
    recall_background: 1.0
    precision_background: 0.761
    f1_background: 0.864
    specificity_background: 0.993
    npv_background: 1.0
    auc_background: 1.0
