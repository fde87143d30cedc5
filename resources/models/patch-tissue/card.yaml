format: 1
name: patch-tissue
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
licence: CC BY-NC 4.0, for research only
commercial_use: false
limits: Learned from H&E carcinomas of nine organs, and from no IHC or frozen section. Outside colon, its classes
  other than tumour were model-labelled, and their accuracy was not measured. `mucosa` is any healthy epithelium,
  `stroma` includes muscle, and `debris` is necrosis and some mucus and blood.
precision: int8
labels:
  other: mucosa
  benign: mucosa
  adenocarcinoma: tumor
  squamous_carcinoma: tumor
  infiltrate: lymphocytes
  cellular_stroma: stroma
  necrosis: debris
  gland: mucosa
  muscle: stroma
  fibromuscular: stroma
  fat: adipose
  glass: background
data:
- name: kather2016
  credit: Kather et al. 2016
  licence: CC BY
- name: ocelot
  credit: Lunit 2023
  licence: CC BY-NC 4.0
- name: bcss
  credit: Amgad et al. 2019
  licence: CC0
- name: ebhi
  credit: EBHI-Seg 2022
  licence: CC BY 4.0
- name: lc25000-lung
  credit: Borkowski et al. 2019
  licence: non-commercial research
- name: resnet18.tv_in1k
  credit: torchvision (ImageNet-1k)
  licence: BSD-3-Clause
learned_validation_of:
- kather2016
learned_test_of: []
measured:
  kather2016:
    accuracy: 0.791
    balanced_accuracy: 0.806
    kappa: 0.754
    auc: 0.971
    precision: 0.776
    recall: 0.806
    specificity: 0.97
    f1: 0.773
    recall_tumor: 0.938
    precision_tumor: 0.587
    f1_tumor: 0.722
    specificity_tumor: 0.952
    npv_tumor: 0.995
    auc_tumor: 0.988
    recall_stroma: 0.638
    precision_stroma: 0.726
    f1_stroma: 0.679
    specificity_stroma: 0.962
    npv_stroma: 0.944
    auc_stroma: 0.955
    recall_complex_stroma: 0.563
    precision_complex_stroma: 0.482
    f1_complex_stroma: 0.519
    specificity_complex_stroma: 0.876
    npv_complex_stroma: 0.907
    auc_complex_stroma: 0.857
    recall_lymphocytes: 0.483
    precision_lymphocytes: 0.833
    f1_lymphocytes: 0.612
    specificity_lymphocytes: 0.988
    npv_lymphocytes: 0.941
    auc_lymphocytes: 0.979
    recall_debris: 0.891
    precision_debris: 0.969
    f1_debris: 0.928
    specificity_debris: 0.997
    npv_debris: 0.987
    auc_debris: 0.995
    recall_mucosa: 0.981
    precision_mucosa: 0.996
    f1_mucosa: 0.989
    specificity_mucosa: 0.999
    npv_mucosa: 0.996
    auc_mucosa: 0.999
    recall_adipose: 0.955
    precision_adipose: 1.0
    f1_adipose: 0.977
    specificity_adipose: 1.0
    npv_adipose: 0.987
    auc_adipose: 0.999
    recall_background: 1.0
    precision_background: 0.614
    f1_background: 0.761
    specificity_background: 0.986
    npv_background: 1.0
    auc_background: 0.997
  ocelot:
    accuracy: 0.762
    balanced_accuracy: 0.762
    share_left_out: 0.408
    recall_tumor: 0.762
    precision_tumor: 1.0
    f1_tumor: 0.865
    npv_tumor: 0.0
  ebhi:
    accuracy: 0.938
    balanced_accuracy: 0.943
    kappa: 0.881
    auc: 0.993
    precision: 0.989
    recall: 0.943
    specificity: 0.988
    f1: 0.965
    share_left_out: 0.279
    recall_tumor: 0.906
    precision_tumor: 0.984
    f1_tumor: 0.944
    specificity_tumor: 0.981
    npv_tumor: 0.888
    auc_tumor: 0.99
    recall_mucosa: 0.981
    precision_mucosa: 0.993
    f1_mucosa: 0.987
    specificity_mucosa: 0.995
    npv_mucosa: 0.985
    auc_mucosa: 0.996
  lc25000-lung:
    accuracy: 0.993
    balanced_accuracy: 0.995
    kappa: 0.984
    auc: 1.0
    precision: 1.0
    recall: 0.995
    specificity: 1.0
    f1: 0.998
    recall_tumor: 0.99
    precision_tumor: 1.0
    f1_tumor: 0.995
    specificity_tumor: 1.0
    npv_tumor: 0.978
    auc_tumor: 1.0
    recall_mucosa: 1.0
    precision_mucosa: 1.0
    f1_mucosa: 1.0
    specificity_mucosa: 1.0
    npv_mucosa: 1.0
    auc_mucosa: 1.0
