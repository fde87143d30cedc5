# histosurv train tissue --out tissue --data ocelot brca-m2c bcss ebhi kather2016 panda breakhis-benign lc25000-lung oral-oscc
model:
  task: regions
  classes: [tumor, stroma, necrosis, other]
  mpp: 1.25
  max_mpp: 2.0
  halo_px: 64
  architecture: {encoder: resnet18, stages: 3, width: 64, stride: 4}
  licence: CC BY-NC-SA 4.0, for research only
  commercial_use: false
  limits: >-
    Learned from H&E carcinomas of nine organs, and from benign breast, colon, lung, mouth and prostate. Its
    necrosis, muscle and most healthy glands were model-labelled, and their accuracy was not measured. It can
    take a dense infiltrate for tumour, and small, dark or well-differentiated tumour for stroma. It does not
    tell in situ from invasive carcinoma, and has seen no frozen section.
labels:
  # Of whole images.
  benign: [other, stroma]
  carcinoma: [tumor, stroma]
  complex_stroma: [stroma]
  lymphocytes: [stroma]
  debris: [other, necrosis]
  adipose: [other]
  background: [other]
  # Of points.
  lymphocyte: [stroma]
  stromal: [stroma]
  # Model-labelled.
  infiltrate: [stroma]
  cellular_stroma: [stroma]
  fibromuscular: [stroma, other]
  gland: [other]
  carcinoma_gland: [tumor]
  muscle: [other]
  fat: [other]
  blood: [other]
  acellular: [other]
  glass: [other]
likeliest_weight: 0.06
glass_class: other
sources:
  ocelot: {share: 0.55, credit: Lunit 2023, licence: CC BY-NC 4.0, model_labels: true}
  brca-m2c: {share: 0.2, credit: Abousamra et al. 2021, licence: BSD-3-Clause}
  bcss: {share: 0.05, credit: Amgad et al. 2019, licence: CC0}
  ebhi: {share: 0.06, credit: EBHI-Seg 2022, licence: CC BY 4.0}
  kather2016:
    share: 0.08
    credit: Kather et al. 2016
    licence: CC BY
    # Its stroma holds smooth muscle, and the debris of two slides is loose collagen. A fifth of it is bare glass.
    rename: {stroma: fibromuscular, mucosa: benign}
    leave_out: {debris: [slide07, slide08], background: [slide06]}
  panda: {share: 0.08, credit: "Bulten et al. 2022, tiles by M. Damian", licence: CC BY-NC-SA 4.0, model_labels: true}
  breakhis-benign: {share: 0.05, credit: Spanhol et al. 2016, licence: non-commercial research, model_labels: true}
  lc25000-lung:
    share: 0.04
    credit: Borkowski et al. 2019
    licence: non-commercial research
    rename: {adenocarcinoma: carcinoma, squamous_carcinoma: carcinoma}
  oral-oscc:
    share: 0.025
    credit: Rahman et al. 2020
    licence: CC BY 4.0
    # Its carcinomas are full of inflamed stroma, which would be learned as tumour.
    images: "Normal_400x*"
    mpp: 1.3
    model_labels: true
    rename: {normal: benign}
aim_at: [infiltrate, cellular_stroma, gland, carcinoma_gland]
even_labels: 0.1
scale_jitter: 0.4
mix: 0.35
colour_transfer: 0.4
stain_jitter: 1.2
pretrained: tv_in1k
pretrained_credit: {name: resnet18.tv_in1k, credit: torchvision (ImageNet-1k), licence: BSD-3-Clause}
frozen: [encoder.conv1]
steps: 13000
batch: 10
crop_px: 160
learning_rate: 0.0005
head_factor: 4
