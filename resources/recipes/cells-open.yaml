# histosurv train cells-open --out cells-open --data brca-m2c consep kather2016 ebhi bcss
extends: cells
model:
  licence: CC BY 4.0
  commercial_use: true
  limits: Learned from breast and colon H&E alone. It has seen no frozen section.
sources:
  brca-m2c: {share: 0.55, credit: Abousamra et al. 2021, licence: BSD-3-Clause, model_labels: true}
  consep: {share: 0.28, credit: Graham et al. 2019, licence: Apache-2.0, validation: [train_1, train_7, train_14, train_21]}
  kather2016: {share: 0.1, credit: Kather et al. 2016, licence: CC BY, rename: {tumor: unlabelled}}
  ebhi: {share: 0.05, credit: EBHI-Seg 2022, licence: CC BY 4.0, rename: {tumor: gland, other: gland}}
  bcss: {share: 0.07, credit: Amgad et al. 2019, licence: CC0, rename: {tumor: unlabelled}}
