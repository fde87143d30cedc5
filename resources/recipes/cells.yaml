# histosurv train cells --out cells --data brca-m2c consep monusac ocelot-cells ocelot kather2016 ebhi breakhis-benign panda bcss
model:
  task: cells
  classes: [lymphocyte, tumor, stromal]
  mpp: 0.5
  max_mpp: 1.4
  halo_px: 32
  stain_density: 1.5
  architecture: {encoder: resnet18, stages: 3, blocks: 1, width: 64, stride: 2}
  licence: CC BY-NC-SA 4.0, for research only
  commercial_use: false
  limits: >-
    `lymphocyte` is any mononuclear inflammatory cell; some of those that it learned from were model-labelled.
    It takes small, dark tumour and gland nuclei for lymphocytes, most of all on coarse scans. `tumor` includes
    some healthy glands. It has seen no frozen section.
labels:
  neutrophil: [stromal]
  macrophage: [stromal, lymphocyte]
  # What a region's label says of the nuclei in it.
  not_tumor: [lymphocyte, stromal]
  lymphocytes: [lymphocyte]
  debris: [stromal, tumor]
  necrosis: [stromal, tumor]
  stroma: [lymphocyte, stromal]
  infiltrate: [lymphocyte]
  cellular_stroma: [lymphocyte, stromal]
  fibromuscular: [lymphocyte, stromal]
  muscle: [lymphocyte, stromal]
  fat: [lymphocyte, stromal]
  blood: [lymphocyte, stromal]
  adipose: [lymphocyte, stromal]
  gland: [tumor, stromal]
  carcinoma_gland: [tumor]
  benign: []
  carcinoma: []
  mucosa: []
  complex_stroma: []
  acellular: []
  glass: []
  background: []
sources:
  brca-m2c: {share: 0.3, credit: Abousamra et al. 2021, licence: BSD-3-Clause, model_labels: true}
  consep: {share: 0.17, credit: Graham et al. 2019, licence: Apache-2.0, validation: [train_1, train_7, train_14, train_21]}
  monusac:
    share: 0.1
    credit: Verma et al. 2021
    licence: CC BY-NC-SA 4.0
    rename: {epithelial: not_lymphocyte}
    unmarked_nuclei: true
    validation: [TCGA-73-4662, TCGA-G9-6356]
  ocelot-cells: {share: 0.22, credit: Lunit 2023, licence: CC BY-NC 4.0, model_labels: true}
  ocelot: {share: 0.18, credit: Lunit 2023, licence: CC BY-NC 4.0, model_labels: true, rename: {tumor: not_lymphocyte}}
  kather2016: {share: 0.04, credit: Kather et al. 2016, licence: CC BY, rename: {tumor: unlabelled}}
  ebhi: {share: 0.04, credit: EBHI-Seg 2022, licence: CC BY 4.0, rename: {tumor: gland, other: gland}}
  breakhis-benign: {share: 0.06, credit: Spanhol et al. 2016, licence: non-commercial research, model_labels: true}
  panda: {share: 0.06, credit: "Bulten et al. 2022, tiles by M. Damian", licence: CC BY-NC-SA 4.0, model_labels: true}
  bcss: {share: 0.03, credit: Amgad et al. 2019, licence: CC0, rename: {tumor: not_lymphocyte}}
# Fixation shrinks cells more in some laboratories, so size alone must not make a lymphocyte.
scale_jitter: 0.35
aim_at: [infiltrate, gland, carcinoma_gland]
mix: 0.15
colour_transfer: 0.3
stain_jitter: 1.2
pretrained: tv_in1k
pretrained_credit: {name: resnet18.tv_in1k, credit: torchvision (ImageNet-1k), licence: BSD-3-Clause}
frozen: [encoder.conv1]
steps: 12000
batch: 10
crop_px: 160
learning_rate: 0.0007
head_factor: 3
